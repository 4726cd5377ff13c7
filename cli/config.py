"""Joining --config and the command line."""

from pathlib import Path
from typing import Any

from crawlctl.cli.parameters import ADJUSTABLE, given
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import SPECS, check_names

_NOT_OPTIONS = ("urls", "name", "seeds")


def with_config(
    path: str | None,
    urls: list[str] | None,
    name: str | None,
    seeds: str | None,
    flags: dict[str, Any],
) -> tuple[list[str], dict[str, Any]]:
    """The URLs and keywords for a new crawl. What was typed overrides the file."""
    keywords = (_read(path) if path else {}) | given(flags | {"name": name, "seeds": seeds})
    keywords |= _from_files(flags)
    listed = keywords.pop("urls", [])
    if path and not urls:
        from crawlctl.client.local_paths import refuse_path

        for url in listed:
            refuse_path(url, beside=Path(path).parent)
    return urls or listed, keywords


def changes_for_resume(path: str | None, flags: dict[str, Any]) -> dict[str, Any]:
    """The file may be the one that the crawl began with, so what cannot change is passed over."""
    settings = (
        {key: value for key, value in _read(path).items() if key in ADJUSTABLE} if path else {}
    )
    return settings | given(flags) | _from_files(flags)


def _from_files(flags: dict[str, Any]) -> dict[str, list[str]]:
    """`@FILE` stands for the lines of a file, and so keeps a secret out of the process list."""
    return {
        name: [line for value in values for line in _lines(value)]
        for name, values in given(flags).items()
        if SPECS[name].secret and SPECS[name].kind.repeats
    }


def _lines(value: str) -> list[str]:
    if not value.startswith("@"):
        return [value]
    from crawlctl.client.files.secrets import read_secrets

    return read_secrets(value[1:])


def _read(path: str) -> dict[str, Any]:
    """A file that it names is looked for beside it."""
    from crawlctl.client.files.config import read_config

    settings: dict[str, Any] = read_config(path)
    check_names(settings, _NOT_OPTIONS, f" in {path}")
    if isinstance(settings.get("urls"), str):
        settings["urls"] = [settings["urls"]]
    urls = settings.get("urls", [])
    if not isinstance(urls, list) or not all(isinstance(url, str) for url in urls):
        raise UsageError(f'urls in {path} must be a list, like urls = ["https://example.com/"].')
    for key in ("name", "seeds", "spider", "cookies", "ca_cert", "client_cert", "client_key"):
        if not isinstance(value := settings.get(key, ""), str):
            fix = "name a file, or list URLs under urls" if key == "seeds" else "put it in quotes"
            raise UsageError(f"{key} in {path} must be text; {fix}.")
        if key != "name" and value not in ("", "-", "none") and "\n" not in value:
            settings[key] = str(Path(path).parent / Path(value).expanduser())
    return settings
