"""The commands, and how errors become one sentence and an exit status."""

import io
import os
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from crawlctl.cli.commands import (
    checking,
    control,
    crawling,
    diffing,
    exporting,
    inspecting,
    parsing,
    recrawling,
    reporting,
    scheduling,
    screenshots,
    serving,
)
from crawlctl.cli.help import CommandList, GroupedCommand
from crawlctl.cli.output import discard_output, say
from crawlctl.rules.errors import CrawlctlError
from crawlctl.rules.version import VERSION

COMMANDS: tuple[Callable[..., Any], ...] = (
    crawling.start,
    crawling.demo,
    checking.check,
    inspecting.status,
    crawling.wait,
    control.pause,
    crawling.resume,
    crawling.add,
    control.cancel,
    control.delete,
    control.sweep,
    inspecting.why,
    inspecting.failed,
    crawling.retry,
    parsing.parse,
    exporting.show,
    exporting.export,
    reporting.report,
    screenshots.screenshot,
    recrawling.recrawl,
    diffing.diff,
    serving.up,
    serving.down,
    serving.worker,
    serving.migrate,
)


def _crawlctl(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A durable, polite, distributed web crawler. Try `crawlctl demo`."""
    if version:
        print(f"crawlctl {VERSION}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(context.get_help())
        raise typer.Exit(2)


def _app_of(commands: Iterable[Callable[..., Any]]) -> typer.Typer:
    new = typer.Typer(
        cls=CommandList,
        callback=_crawlctl,
        invoke_without_command=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for command in commands:
        new.command(cls=GroupedCommand)(command)
    return new


app = _app_of(COMMANDS)
app.add_typer(scheduling.app, name="schedule")


def _app_for(arguments: list[str]) -> typer.Typer:
    """typer builds the flags of every command before it runs one, which takes 40 ms."""
    named = [command for command in COMMANDS if [command.__name__] == arguments[:1]]
    return _app_of(named) if named else app


def run(arguments: list[str]) -> int:
    if sys.stdin is None:  # closed, as by `<&-`
        sys.stdin = open(os.devnull)  # noqa: SIM115
    if sys.stdout is None:  # closed, as by `>&-`
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        status = _app_for(arguments)(arguments, prog_name="crawlctl", standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except CrawlctlError as error:
        say(f"Error: {error}")
        return error.exit_code
    except typer.TyperException as error:
        where = getattr(getattr(error, "ctx", None), "command_path", "crawlctl")
        message = error.format_message().rstrip(".")
        see = " See" if message.endswith("?") else "; see"
        say(f"Error: {message}{see} `{where} --help`.")
        return 2
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except BrokenPipeError:
        return _leave_quietly()
    except SystemExit as leaving:
        if isinstance(leaving.__context__, BrokenPipeError):
            return _leave_quietly()
        raise


def _leave_quietly() -> int:
    """The reader, such as `head`, has all that it wants."""
    discard_output()
    return 0
