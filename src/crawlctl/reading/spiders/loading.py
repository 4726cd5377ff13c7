"""Making a module of a spider's source, in a child that serves no other spider."""

import inspect
import linecache
import sys
from collections.abc import Callable
from functools import lru_cache
from types import ModuleType
from typing import Any

from crawlctl.rules.requests import Spider

MODULE_NAME = "crawlctl_spider"


class SpiderMistake(Exception):
    """The spider does not keep to its interface. The message names the fix."""


@lru_cache(maxsize=1)
def load(spider: Spider) -> ModuleType:
    module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)  # dataclasses look for it there
    module.__file__ = spider.name
    # With no modification time, tracebacks take these lines and never look for a file.
    lines = [f"{line}\n" for line in spider.source.split("\n")]
    linecache.cache[spider.name] = len(spider.source), None, lines, spider.name
    exec(compile(spider.source, spider.name, "exec", dont_inherit=True), vars(module))
    return module


def callback_named(module: ModuleType, name: str) -> Callable[..., Any]:
    function = vars(module).get(name)
    if not callable(function):
        raise SpiderMistake(f"It has no function {name}(page) at the top level; add one.")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise SpiderMistake(f"{name} is async; make it a plain function.")
    return function  # type: ignore[no-any-return]


def name_of_callback(module: ModuleType, function: object) -> str:
    """The name by which another process finds it again."""
    if callable(function):
        if vars(module).get(name := getattr(function, "__name__", "")) is function:
            return name
        if names := [name for name, value in vars(module).items() if value is function]:
            return names[0]
    raise SpiderMistake(
        "Follow's callback must be a function at the top level of the spider, like "
        "callback=product; pass values to it in data=."
    )
