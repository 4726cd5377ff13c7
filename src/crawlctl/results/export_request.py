"""What an export is asked for, checked before anything starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from crawlctl.reading.content.options import Form
from crawlctl.reading.fields import check_fields
from crawlctl.results.destinations import is_gzip, is_stream
from crawlctl.results.formats import FORMATS
from crawlctl.rules.errors import UsageError
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.records import CrawlRow

_BY_EXTENSION = {
    extension: name for name, format in FORMATS.items() for extension in format.extensions
}


@dataclass(frozen=True)
class ExportRequest:
    format: str
    output: Path | None  # None is standard output
    outcomes: Sequence[Outcome]
    content: Form | None = None
    extract: Sequence[str] = ()
    markup: bool = False
    items: bool = False  # a row for each item, not for each URL
    each: str | None = None  # finds the items in the stored pages, in place of the crawl's own

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UsageError(f"{self.format!r} is not a format; choose from {', '.join(FORMATS)}.")
        format, name = FORMATS[self.format], self.format.capitalize()
        if self.items:
            self._check_items()
        given = {"--items": self.items, "--content": self.content, "--extract": self.extract}
        for flag, value in given.items():
            if value and flag not in format.flags:
                others = ", ".join(other for other in FORMATS if flag in FORMATS[other].flags)
                typed = "--each" if flag == "--items" and self.each else flag
                raise UsageError(f"{typed} has no place in {self.format}; use one of {others}.")
        if format.is_folder and (self.output is None or is_stream(self.output)):
            raise UsageError(f"{name} is a file for each page; name a folder with -o.")
        if format.is_compressed and is_gzip(self.output):
            raise UsageError(f"{name} is compressed already; leave out the .gz.")
        check_fields(self.extract, self.each)

    def _check_items(self) -> None:
        if self.content:
            raise UsageError("--content is a page's, not an item's; export the pages for it.")
        if self.extract and self.each is None:
            raise UsageError(
                "--extract cannot add to the stored items. Give --each SELECTOR to make new ones "
                "from the stored pages, or leave out --items for a row for each page."
            )

    @property
    def needs_bodies(self) -> bool:
        return bool(self.content or self.extract or self.each) or FORMATS[self.format].needs_bodies


def extension_of(output: Path | None) -> str:
    """In lower case, and without a last .gz."""
    if output is None:
        return ""
    return (Path(output.stem) if is_gzip(output) else output).suffix.lower()


def format_of(output: Path | None) -> str:
    if not (extension := extension_of(output)):
        return "jsonl"
    if extension not in _BY_EXTENSION:
        raise UsageError(
            f"No format goes by the extension {extension}; end the name in "
            f"{', '.join(_BY_EXTENSION)}, or give --format."
        )
    return _BY_EXTENSION[extension]


def form_of(name: str) -> Form:
    forms: tuple[Form, ...] = get_args(Form)
    if name not in forms:
        raise UsageError(f"--content {name!r} is not one of {', '.join(forms)}.")
    return forms[forms.index(name)]


def require_bodies(crawl: CrawlRow) -> None:
    if crawl.options.keep != "body":
        raise UsageError(
            f"{crawl.name} kept no content, since it ran with --keep {crawl.options.keep}; "
            "crawl again with --keep body."
        )
