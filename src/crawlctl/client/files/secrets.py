"""Reading the `@FILE` that a flag such as --header or --login-field is given."""

from itertools import islice
from pathlib import Path

from crawlctl.client.files.text import describe, read_lines
from crawlctl.rules.errors import UsageError

MAX_VALUES = 1000


def read_secrets(path: str) -> list[str]:
    """One on each line. Blank lines, `#` comments and the spaces around a value are passed over."""
    source = path if path == "-" else Path(path).expanduser()
    lines = map(str.strip, read_lines(source, "file"))
    values = list(islice((line for line in lines if line and line[0] != "#"), MAX_VALUES + 1))
    if not 0 < len(values) <= MAX_VALUES:
        raise UsageError(
            f"{describe(path, 'file')} must hold 1 to {MAX_VALUES:,} values, one on each line."
        )
    return values
