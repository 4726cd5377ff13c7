"""Why a document gives no text."""

from typing import Literal, Self

from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.rules.units import format_size

Reason = Literal["encrypted", "scanned", "damaged", "unsupported", "empty"]

_PHRASES: dict[Reason, str] = {
    "encrypted": "the document is encrypted, and opens only with a password",
    "scanned": "the document has only pictures of its pages, which need OCR",
    "damaged": "the document is damaged or cut short",
    "unsupported": "the document is in a format other than PDF and .docx",
    "empty": "the document has no text",
}


class UnreadableDocument(PageUnreadable):
    """A finding about the file, and no failure of the reading. So it has no trace."""

    needs_control = False

    def __init__(self, reason: Reason, phrase: str | None = None) -> None:
        self.reason = reason
        self._phrase = phrase or _PHRASES[reason]
        super().__init__(f"showed that {self._phrase}", "")

    def __reduce__(self) -> tuple[type[Self], tuple[Reason, str]]:
        return type(self), (self.reason, self._phrase)

    def __str__(self) -> str:
        return self._phrase


def too_large(limit: int) -> UnreadableDocument:
    return UnreadableDocument("unsupported", f"the document unpacks to over {format_size(limit)}")
