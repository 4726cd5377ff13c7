"""Reading a config file. Its keys and values are checked where the options are defined."""

import re
import tomllib
from pathlib import Path

from crawlctl.client.files.text import describe, read_lines
from crawlctl.rules.errors import UsageError

MAX_CONFIG_CHARACTERS = 10_000_000

_KIND = "config file"
_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
# By what the faulty line looks like. The line itself is never shown: it may hold a secret.
_FIXES = (
    (re.compile(r"\A\s*```"), "Remove the lines of ``` around the settings."),
    (re.compile("[\u2018\u2019\u201c\u201d]"), 'Replace its curly quotes with straight ones (").'),
    (re.compile("[\xa0\u200b\u202f]"), "Replace its non-breaking or invisible spaces."),
    (re.compile(r'"[^"]*\\'), "Put text that has backslashes in single quotes."),
    (re.compile(r"=\s*(True|False|TRUE|FALSE|yes|no|on|off)\b"), "Write true or false."),
)
_USUAL_FIX = 'Write each setting once, as key = value, with text in quotes: delay = "2s".'


def read_config(path: str | Path) -> dict[str, object]:
    """A TOML file's settings, with `_` for `-` in their names. Keys inside tables are kept."""
    name = describe(path, _KIND)
    lines = []
    size = 0
    for line in read_lines(path, _KIND):
        lines.append(line)
        size += len(line) + 1
        if size > MAX_CONFIG_CHARACTERS:
            raise UsageError(
                f"{name} is over {MAX_CONFIG_CHARACTERS:,} characters; move its URLs to --seeds."
            )
    try:
        document = tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{name} is not valid TOML: {_explain(str(error), lines)}") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{name} has a value that is too long or too deeply nested.") from None

    settings: dict[str, object] = {}
    for key, value in document.items():
        setting = key.replace("-", "_")
        if setting in settings:
            raise UsageError(f"{name} sets {setting!r} twice, with - and with _; remove one.")
        settings[setting] = value
    return settings


def _explain(message: str, lines: list[str]) -> str:
    place = _PLACE.search(message)
    number = int(place[1]) if place and place[1] else len(lines)
    fix = next((fix for sign, fix in _FIXES if sign.search(lines[number - 1])), _USUAL_FIX)
    return f"line {number}: {_PLACE.sub('', message)}. {fix}"
