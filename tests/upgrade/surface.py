"""Prints the commands and Python names of the crawlctl that this interpreter has, as JSON.

A later release may add keys, so whatever may grow is an object and whatever may not is a list.
"""

import dataclasses
import inspect
import json

import typer.main

import crawlctl
from crawlctl.cli.app import app


def of_command(command):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    flags = [p for p in command.params if p.param_type_name == "option"]
    return {
        "arguments": {n: [p.nargs, p.default] for n, p in enumerate(arguments)},
        "flags": {name: of_flag(p) for p in flags for name in p.opts + p.secondary_opts},
        "required": [sum(p.required for p in arguments), *(p.opts[0] for p in flags if p.required)],
        "commands": {name: of_command(c) for name, c in getattr(command, "commands", {}).items()},
    }


def of_flag(flag):
    repeats = {"repeats": True} if flag.multiple else {}  # a flag may come to repeat, but not cease
    return {"default": flag.default, "takes a value": not flag.is_flag} | repeats


def of_function(function):
    parameters = list(inspect.signature(function).parameters.values())
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    named = [p for p in parameters if p.kind not in variadic]
    by_position = [p for p in named if p.kind is not p.KEYWORD_ONLY]
    return {
        "async": inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function),
        "positions": {n: p.name for n, p in enumerate(by_position)},
        "keywords": {p.name: repr(p.default) for p in named if p.kind is not p.POSITIONAL_ONLY},
        "variadic": {p.kind.name: True for p in parameters if p.kind in variadic},
        "required": sorted(p.name for p in named if p.default is p.empty),
    }


def of_class(kind):
    protocols = ("__enter__", "__exit__", "__aenter__", "__aexit__")
    members = {
        name: of_function(member) if inspect.isfunction(member) else True
        for name, member in inspect.getmembers(kind)
        if not name.startswith("_") or name in protocols
    }
    if dataclasses.is_dataclass(kind):
        members |= {field.name: True for field in dataclasses.fields(kind)}
    return {
        "members": members,
        "bases": {base.__name__: True for base in kind.__mro__},
        "exit code": getattr(kind, "exit_code", None),
    }


def of_name(name):
    value = getattr(crawlctl, name)
    return of_class(value) if inspect.isclass(value) else of_function(value)


if __name__ == "__main__":
    surface = {
        "commands": of_command(typer.main.get_command(app)),
        "options": dataclasses.asdict(crawlctl.CrawlOptions()),
        "python": {name: of_name(name) for name in crawlctl.__all__},
    }
    print(json.dumps(surface).replace(f"crawlctl/{crawlctl.__version__}", "crawlctl/VERSION"))
