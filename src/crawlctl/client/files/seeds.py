"""Seed files as people save them: a list of URLs, or a table with a column of them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from crawlctl.client.files.seed_entries import PassedOver, entries
from crawlctl.client.files.seed_text import check_single, looks_like_url
from crawlctl.client.files.text import describe, read_lines
from crawlctl.rules.arguments import check_url
from crawlctl.rules.errors import UsageError
from crawlctl.rules.units import plural

MAX_BAD_LINES_SHOWN = 5

_KIND = "seed file"
_EMAIL = re.compile(r"[\w.+-]+@[\w.-]+")
# What a note counts, and what it says of them.
_SPACES = ("URL", "with spaces, read as %20")
_NOTES = {
    PassedOver.PLACEHOLDER: ("line", "with n/a or the like for a URL, passed over"),
    PassedOver.TITLE_WITH_URL: ("title line", "with a URL among other text, passed over"),
}


def read_seeds(
    path: str | Path, on_message: Callable[[str], None] = lambda sentence: None
) -> Iterator[str]:
    """Streams a file's URLs, resolved and checked. "-" is standard input.

    Bad lines raise one UsageError after the last good URL, so act on none before the end.
    That is also when `on_message` is told what was passed over.
    """
    name = describe(path, _KIND)
    named_as_table = Path(path).suffix.lower() in (".csv", ".tsv")
    found = bad = 0
    problems = []
    notes = _Notes()
    for number, entry in entries(read_lines(path, _KIND), name, named_as_table):
        if isinstance(entry, PassedOver):
            notes.count(_NOTES[entry], number)
            continue
        try:
            if isinstance(entry, UsageError):
                raise entry
            url = _parse(entry)
        except UsageError as error:
            bad += 1
            if bad <= MAX_BAD_LINES_SHOWN:
                problems.append(f"  line {number}: {error}")
        else:
            found += 1
            if " " in entry:
                notes.count(_SPACES, number)
            yield url
    if bad:
        if bad > len(problems):
            problems.append(f"  and {bad - len(problems):,} more")
        count = "a bad line" if bad == 1 else f"{bad:,} bad lines"
        advice = f"{name} has {count}. Correct each, or put # before it to leave it out."
        raise UsageError("\n".join([advice, *problems]))
    for note in notes.phrases():
        on_message(f"{name} has {note}.")
    if not found:
        raise UsageError(f"{name} holds no URLs; put one on each line, like https://example.com/.")


class _Notes:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first_lines: dict[tuple[str, str], int] = {}

    def count(self, kind: tuple[str, str], number: int) -> None:
        self._counts[kind] += 1
        self._first_lines.setdefault(kind, number)

    def phrases(self) -> Iterator[str]:
        for (noun, rest), count in self._counts.items():
            where = "line" if count == 1 else "the first is line"
            yield f"{plural(count, noun)} {rest} ({where} {self._first_lines[noun, rest]})"


def _parse(entry: str) -> str:
    if not looks_like_url(entry):
        if _EMAIL.fullmatch(entry):
            raise UsageError("it is an email address. Give the URL of a site instead.")
        if " " not in entry and "=" not in entry:
            check_url(entry)  # which can name what is wrong with a scheme, host or port
        raise UsageError("it does not look like a URL. If it is one, begin it with https://.")
    url = check_url(entry)
    if entry.count("://") > 1:
        check_single(entry)
    if "\ufffd" in entry:
        raise UsageError("it has a character that cannot be read. Save the file as UTF-8.")
    return url
