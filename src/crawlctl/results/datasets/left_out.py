"""What an export left out, counted by reason, for its closing message."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.results.datasets.loading import is_prose
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.units import plural
from crawlctl.store.queries.pages import PageRow


class Omission(NamedTuple):
    reason: str  # one of a fixed few, which reads well after a count
    detail: str | None = None  # about this page
    is_doubt: bool = False  # it could not be read, and may belong in the export after all


class LeftOut:
    def __init__(self, title: str = "Left out") -> None:
        self._title = title
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, url: str, omission: Omission) -> None:
        reason, detail, _ = omission
        self._counts[reason] += 1
        self._examples.setdefault(reason, f"{url} ({detail})" if detail else url)

    def lines(self) -> Iterator[str]:
        if self._counts:
            yield f"{self._title}: {plural(self._counts.total(), 'URL')}."
        for reason, count in self._counts.most_common():
            lead_in = ":" if count == 1 else ", such as"
            yield f"  {count:,} {reason}{lead_in} {self._examples[reason]}"


def unreadable(error: PageUnreadable) -> Omission:
    reason = error.reason if isinstance(error, UnreadableDocument) else "unreadable"
    return Omission(reason, str(error), is_doubt=True)


def not_a_page(row: PageRow) -> Omission:
    """Why a row that is not `is_page` is not."""
    if row.outcome == Outcome.REDIRECTED:
        return Omission("redirected", row.final_url and f"to {row.final_url}")
    if row.outcome != Outcome.FETCHED:
        has_failed = (row.status or 0) >= 400
        return Omission(row.outcome, f"status {row.status}" if has_failed else row.reason)
    is_sitemap = row.kind == UrlKind.SITEMAP
    return Omission("read as a sitemap" if is_sitemap else "only checked, being off-site")


def no_content(row: PageRow) -> Omission:
    """Why a row has no content tree."""
    if not row.is_page:
        return not_a_page(row)
    if row.content_type is None or row.bytes == 0:
        return Omission("empty")
    if is_prose(row) and row.kind == UrlKind.PAGE:
        return Omission("in plain text", "--format chunks and --content text read such pages")
    return Omission("of a type without main content", row.content_type)
