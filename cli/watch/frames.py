"""One crawl's frames: its summary, and while it runs its pace and its last URLs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum, auto
from itertools import groupby
from typing import NamedTuple

from crawlctl.cli.pace import format_rate, time_left
from crawlctl.cli.summary import MAX_EXAMPLE, describe
from crawlctl.cli.watch.fitting import short_url, wrapped
from crawlctl.cli.watch.screen import Size
from crawlctl.client.status import Status
from crawlctl.client.watching import Latest
from crawlctl.rules.outcomes import Outcome

URLS_SHOWN = 8
URLS_SHOWN_FIRST = 3

_EXAMPLE = re.compile(r"( +such as )(\S+)")
_TITLE = re.compile(r"[A-Z][a-z ]*:")
_COUNT = re.compile(r" +[\d,]+  ")
_TOLD_BY_STATUS = (Outcome.FETCHED, Outcome.REDIRECTED, Outcome.NOT_FOUND, Outcome.HTTP_ERROR)


class Rank(IntEnum):
    """In a low window, the room goes to these in order."""

    FIRST_URLS = auto()
    WARNINGS = auto()
    OUTCOMES = auto()
    NOTES = auto()  # and any section that is not known here
    MORE_URLS = auto()
    LEFT_OUT = auto()
    FIGURES = auto()
    EXAMPLES = auto()


class Part(NamedTuple):
    """A sentence or a row, which is shown whole or not at all."""

    section: int
    title: str
    rank: Rank
    lines: list[str]


def last_frame(status: Status, columns: int) -> list[str]:
    return _fitted(_summary(status, columns), columns)


def running_frame(status: Status, latest: Latest, rate: float, size: Size) -> list[str]:
    columns, rows = size
    first, *sections = _summary(status, columns).split("\n\n")
    headline, _, diagnosis = first.partition("\n")
    pace = [format_rate(rate), time_left(latest.budget, rate)]
    top = _fitted(f"{headline}\n{', '.join(filter(None, pace))}.\n{diagnosis}", columns)
    # The URLs come last: above a section, each one more would push it down.
    parts = [*_summary_parts(sections, columns), *_url_parts(latest, len(sections), columns)]
    if len(whole := top + _joined(parts, columns)) <= rows:
        return whole
    more = wrapped(f"More: crawlctl status {status.name}", columns)
    body = _joined(_chosen(parts, Size(columns, rows - len(top) - len(more))), columns)
    return (top + body + more)[:rows]


def _summary(status: Status, columns: int) -> str:
    """URLs are shortened first, because `describe` would cut off their ends."""
    examples = {code: short_url(url, MAX_EXAMPLE) for code, url in status.examples.items()}
    seeds = [replace(seed, url=short_url(seed.url, columns - 3)) for seed in status.seed_problems]
    return describe(replace(status, examples=examples, seed_problems=seeds))


def _fitted(text: str, columns: int) -> list[str]:
    lines = []
    for line in text.split("\n"):
        if found := _EXAMPLE.fullmatch(line):
            line = found[1] + short_url(found[2], columns - len(found[1]))
        lines += wrapped(line, columns)
    return lines


def _summary_parts(sections: Sequence[str], columns: int) -> Iterator[Part]:
    for number, section in enumerate(sections):
        lines = section.split("\n")
        title = lines.pop(0) if _TITLE.fullmatch(lines[0]) else ""
        for line in lines:
            yield Part(number, title, _rank(section, line), _fitted(line, columns))


def _rank(section: str, line: str) -> Rank:
    if section.startswith("Warnings:"):
        return Rank.WARNINGS
    if section.startswith("Left out:"):
        return Rank.EXAMPLES if _EXAMPLE.fullmatch(line) else Rank.LEFT_OUT
    if section.startswith("Workers  "):
        return Rank.FIGURES
    return Rank.OUTCOMES if _COUNT.match(section) else Rank.NOTES


def _url_parts(latest: Latest, section: int, columns: int) -> Iterator[Part]:
    # A page that timed out, or on which the spider failed, may well have had status 200.
    labels = [
        str(url.status) if url.status and url.outcome in _TOLD_BY_STATUS else url.outcome
        for url in latest.urls
    ]
    for number, (label, url) in enumerate(zip(labels, latest.urls, strict=True)):
        lead = f"  {label:{max(map(len, labels))}}  "
        lines = wrapped(lead + short_url(url.url, columns - len(lead)), columns)
        rank = Rank.FIRST_URLS if number < URLS_SHOWN_FIRST else Rank.MORE_URLS
        yield Part(section, "Last URLs, newest first:", rank, lines)


def _chosen(parts: Sequence[Part], size: Size) -> list[Part]:
    kept: list[int] = []
    cut: set[int] = set()  # sections that have lost a part: an example must not outlast its row
    for index, part in sorted(enumerate(parts), key=lambda pair: pair[1].rank):
        trial = sorted([*kept, index])
        if part.section in cut or len(_joined([parts[i] for i in trial], size.columns)) > size.rows:
            cut.add(part.section)
        else:
            kept = trial
    return [parts[index] for index in kept]


def _joined(parts: Sequence[Part], columns: int) -> list[str]:
    lines = []
    for (_, title), section in groupby(parts, lambda part: (part.section, part.title)):
        lines += ["", *wrapped(title, columns)] if title else [""]
        lines += [line for part in section for line in part.lines]
    return lines
