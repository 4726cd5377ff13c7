"""Arguments that several commands share, and flags made from the options' one definition."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, TypeVar

import typer

from crawlctl.rules.options import DEFAULTS, SPECS, flag_of
from crawlctl.rules.values import FLAG

Command = TypeVar("Command", bound=Callable[..., Any])

Name = Annotated[str, typer.Argument(metavar="NAME", help="The crawl's name.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Leave it running and return.")]
MoreSeeds = Annotated[
    str | None, typer.Option(metavar="FILE", help="More seeds: a list or a CSV; - for stdin.")
]

ADJUSTABLE = [name for name, spec in SPECS.items() if spec.adjustable]


def with_options(names: Iterable[str], *, defaults: bool = False) -> Callable[[Command], Command]:
    """Give a command a flag for each of these options. They arrive in its `**flags`."""

    def add_flags(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        flags = [_flag(name, defaults) for name in names]
        vars(command)["__signature__"] = signature.replace(parameters=own + flags)
        command.__annotations__ |= {flag.name: flag.annotation for flag in flags}
        return command

    return add_flags


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value != []}


def _flag(name: str, show_default: bool) -> inspect.Parameter:
    spec, flag, default = SPECS[name], flag_of(name), DEFAULTS[name]
    effect = spec.effect
    if show_default and default:
        # As it is typed, so that no line ends between a number and its unit.
        effect += f" Default: {spec.kind.show(default).replace(' ', '')}."
    option = partial(typer.Option, rich_help_panel=spec.group)
    annotation: Any
    if spec.kind is FLAG:
        switch = option(f"{flag}/--no-{flag[2:]}", help=effect, show_default=False)
        annotation = Annotated[bool | None, switch]
    elif spec.kind.repeats:
        effect += " Repeatable, or @FILE." if spec.secret else " Repeatable."
        repeated = option(flag, metavar=spec.kind.metavar, help=effect)
        annotation = Annotated[list[str] | None, repeated]
    else:
        annotation = Annotated[str | None, option(flag, metavar=spec.kind.metavar, help=effect)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
