"""The commands for servers and workers: up, down, worker and migrate."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.connecting import collect_garbage_again, with_client
from crawlctl.cli.output import say, show, show_json, table
from crawlctl.cli.parameters import Json
from crawlctl.rules.errors import UsageError

if TYPE_CHECKING:
    from crawlctl.client.client import Client

LOG_LEVELS = ("debug", "info", "warning", "error")


@with_client
async def up(
    client: "Client",
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Default: one for each core, up to four.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Start whatever part of the local stack is not running."""
    _refuse_with_own_servers("up")
    servers = client._servers
    await servers.start(workers)
    await servers.database()
    info = servers.info
    assert info and servers.stack
    worker_pids = info.worker_pids + info.browser_worker_pids
    if as_json:
        pids = {
            "postgres": info.postgres_pid,
            "temporal": info.temporal_pid,
            "workers": worker_pids,
        }
        addresses = ("database_url", "temporal_address", "web_ui")
        show_json({name: getattr(info, name) for name in addresses} | {"pids": pids})
        return
    facts = {
        "Home": servers.stack.home,
        "PostgreSQL": f"{info.database_url.rpartition('@')[2]} (`crawlctl up --json` has its URL)",
        "Temporal": info.temporal_address,
        "Web UI": info.web_ui,
        "Workers": str(len(worker_pids)),
    }
    show(table(facts.items()))


def down() -> None:
    """Stop the local stack. Running crawls go on when it is next up."""
    from crawlctl.local.stack import LocalStack
    from crawlctl.local.temporary import remove_abandoned

    _refuse_with_own_servers("down")
    stack = LocalStack(say=say)
    has_stopped = [stack.down(), remove_abandoned(stack.home)]
    say("Stopped the local stack." if any(has_stopped) else "It was not running.")


def worker(
    browser: Annotated[
        bool, typer.Option("--browser", help="Serve only --render and screenshot, with Chromium.")
    ] = False,
    allow_code: Annotated[
        bool, typer.Option("--allow-code", help="Run the spiders that are stored with crawls.")
    ] = False,
    connections: Annotated[
        int, typer.Option(metavar="N", min=1, max=10_000, help="Requests open at once.")
    ] = 256,
    metrics_port: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=1, max=65_535, help="Serve /metrics and /healthz."),
    ] = None,
    metrics_host: Annotated[
        str, typer.Option(metavar="HOST", help="Serve the metrics on this address.")
    ] = "127.0.0.1",
    log_level: Annotated[str, typer.Option(metavar="|".join(LOG_LEVELS))] = "info",
) -> None:
    """Run a worker until SIGTERM or Ctrl-C."""
    if log_level.lower() not in LOG_LEVELS:
        raise UsageError(f"--log-level {log_level!r} is not one of {', '.join(LOG_LEVELS)}.")
    from crawlctl.worker.process import run_worker
    from crawlctl.worker.wiring import WorkerSettings

    collect_garbage_again()
    settings = WorkerSettings(connections, metrics_host, metrics_port, browser, allow_code)
    run_worker(settings, log_level)


@with_client
async def migrate(client: "Client") -> None:
    """Bring the database's schema up to this release. Every other command does so too."""
    await client._servers.database()
    say("The schema is up to date.")


def _refuse_with_own_servers(command: str) -> None:
    if os.environ.get("CRAWLCTL_DATABASE_URL"):
        raise UsageError(
            f"`{command}` is for the local stack, but CRAWLCTL_DATABASE_URL names your own "
            "servers; unset it, or use `crawlctl worker`."
        )
