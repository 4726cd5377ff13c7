"""Refusing a file or folder that was given as a URL: `site/public` is no host and path."""

import os
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

from crawlctl.rules.errors import UsageError

_URL = re.compile(r"https?:|//", re.IGNORECASE)
_FILE_URL = re.compile(r"file:(?://(?:localhost)?(?=/)|//|(?=/))([^?#]*)", re.IGNORECASE)
_HOST = re.compile(
    r"(?:(?:[\w-]+\.)*[^\W_][\w-]*\.[^\W\d_][\w-]+\.?|localhost|\d+(?:\.\d+){3}|[\w.-]+:\d+"
    r"|\[[0-9a-f:.]+\](?::\d+)?)(?:/|\Z)",
    re.IGNORECASE,
)
PAGE_ENDINGS = (".html", ".htm", ".xhtml")
_OPTIONS = {".toml": "--config", ".py": "--spider"}
# A file's name has the shape of a host's, so only its ending tells `urls.txt` from `example.com`.
_FILE_ENDINGS = (
    *PAGE_ENDINGS, *_OPTIONS, ".txt", ".text", ".csv", ".tsv", ".tab", ".md", ".markdown", ".list",
    ".lst", ".urls", ".seeds", ".json", ".jsonl", ".yaml", ".yml", ".xml", ".xls", ".xlsx", ".ods",
    ".dat", ".log", ".out", ".gz",
)  # fmt: skip


def refuse_path(typed: str, beside: str | Path = "") -> None:
    """Raises if this URL argument names something on disk, in the folder `beside` if relative."""
    typed = typed.strip()
    if not typed or _URL.match(typed):
        return
    if typed == "-":
        raise UsageError("- is not a URL; to read URLs from standard input, use `--seeds -`.")
    file_url = _FILE_URL.match(typed)
    name = unquote(file_url[1]) if file_url else typed
    # Unlike Path, os.path takes a name that is too long, or an unknown ~user, for a missing file.
    path = os.path.join(beside, os.path.expanduser(name))
    if not os.path.exists(path):
        if file_url or name.startswith(("~", "./", "../")):
            raise UsageError(
                f"{typed} is a path, not a URL, and nothing is there. Give a URL such as "
                "https://example.com/, or check a built site with `crawlctl check FOLDER`."
            )
    elif file_url or not _HOST.match(name) or _is_named_as_file(name, path):
        advice = _advice(path)
        if not file_url and name[0].isalnum():
            advice += " If you mean a host of that name, begin it with https://."
        raise UsageError(f"{typed} is {advice}")


def _is_named_as_file(name: str, path: str) -> bool:
    """`example.com` and `example.com/a.html` stay URLs: wget and exports leave such folders."""
    return "/" not in name and name.lower().endswith(_FILE_ENDINGS) and not Path(path).is_dir()


def _advice(path: str) -> str:
    file = Path(path)
    if file.is_dir():
        return f"a folder, not a URL; to check the site in it, run `{_check(path)}`."
    if file.suffix.lower() in PAGE_ENDINGS:
        return f"a file, not a URL; to check the site in its folder, run `{_check(file.parent)}`."
    if option := _OPTIONS.get(file.suffix.lower()):
        return f"a file, not a URL; give it to `crawlctl start` as `{option} {shlex.quote(path)}`."
    return f"a file, not a URL; to crawl the URLs in it, use `--seeds {shlex.quote(path)}`."


def _check(folder: str | Path) -> str:
    # `check` takes URLs too, so a folder that is named like a host needs its `./`.
    prefix = "./" if _HOST.match(str(folder)) else ""
    return f"crawlctl check {shlex.quote(f'{prefix}{folder}')}"
