"""A URL and what became of it, as exports and the Python API give it."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from crawlctl.rules.errors import UsageError
from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.requests import SpiderRequest, post_of

if TYPE_CHECKING:
    from crawlctl.store.queries.pages import PageRow


@dataclass(frozen=True, slots=True)
class Page:
    url: str
    original_url: str
    final_url: str | None
    outcome: Outcome
    reason: str | None
    detail: str | None
    dead_letter: bool
    status: int | None
    depth: int
    found_on: str | None
    content_type: str | None
    title: str | None
    bytes: int | None
    sha256: str | None
    attempts: int
    fetched_at: datetime | None
    fields: dict[str, Any]
    canonical: str | None
    noindex: bool
    elapsed_ms: int | None
    cursor: int | None  # None while it is pending

    @classmethod
    def from_row(cls, row: "PageRow") -> Self:
        values = {name: getattr(row, name) for name in EXPORTED}
        values |= {"outcome": Outcome(row.outcome), "fields": row.fields or {}}
        return cls(**values, cursor=row.seq)

    def exported(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in EXPORTED}


EXPORTED = tuple(field.name for field in dataclasses.fields(Page) if field.name != "cursor")


def posted_body(request: SpiderRequest | None) -> str | None:
    """What tells a POST from the others to its URL. None for a GET."""
    return post["body"] if (post := post_of(request)) else None


def chosen_outcomes(names: Iterable[str] | None) -> list[Outcome]:
    """By default all that entered the crawl, which leaves out `skipped`."""
    chosen = []
    for name in [names] if isinstance(names, str) else names or ():
        if name not in list(Outcome):
            raise UsageError(f"{name!r} is not an outcome; choose from {', '.join(Outcome)}.")
        chosen.append(Outcome(name))
    return chosen or [outcome for outcome in Outcome if outcome is not Outcome.SKIPPED]
