"""Joining --config and the command line."""

from pathlib import Path
from typing import Any

from crawlctl.cli.parameters import given
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import check_names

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
    listed = keywords.pop("urls", [])
    return urls or listed, keywords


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
    for key in ("name", "seeds", "ca_cert", "spider"):
        if not isinstance(value := settings.get(key, ""), str):
            fix = "name a file, or list URLs under urls" if key == "seeds" else "put it in quotes"
            raise UsageError(f"{key} in {path} must be text; {fix}.")
        if key != "name" and value not in ("", "-", "none") and "\n" not in value:
            settings[key] = str(Path(path).parent / Path(value).expanduser())
    return settings
