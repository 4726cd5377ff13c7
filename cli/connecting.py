"""Running a command's body with a client."""

import functools
import gc
import inspect
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

import typer

from crawlctl.cli.output import say

if TYPE_CHECKING:
    from crawlctl.client.client import Client


def with_client(body: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., None]:
    """Make a command of a coroutine that takes a Client first, and may return an exit status."""

    @functools.wraps(body)
    def command(**arguments: Any) -> None:
        import asyncio

        async def run() -> int | None:
            async with _connect() as client:
                collect_garbage_again()
                return await body(client, **arguments)

        raise typer.Exit(asyncio.run(run()) or 0)

    signature = inspect.signature(body)
    client, *parameters = signature.parameters.values()
    vars(command)["__signature__"] = signature.replace(parameters=parameters)
    del vars(command)["__wrapped__"]
    command.__annotations__ = {k: v for k, v in body.__annotations__.items() if k != client.name}
    return command


def collect_garbage_again() -> None:
    """`main` put it off during the imports. What they made stays, and need never be searched."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)  # pages too make many objects and few cycles


def _connect() -> "Client":
    from crawlctl.client.client import connect

    return connect(on_message=say)
