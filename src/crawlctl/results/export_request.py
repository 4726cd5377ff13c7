"""What an export is asked for, checked before anything starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar, get_args

from crawlctl.reading.content.options import DEFAULT, ContentOptions, Form
from crawlctl.reading.fields import check_css, check_fields
from crawlctl.results.destinations import is_gzip, is_stream
from crawlctl.results.formats import FORMATS
from crawlctl.rules.ai_use import Use
from crawlctl.rules.errors import UsageError
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.records import CrawlRow

MIN_CHUNK_SIZE = 50

Compare = Literal["text", "content", "markup"]
Choice = TypeVar("Choice", bound=str)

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
    items: bool = False  # a row for each item, not for each URL
    each: str | None = None  # finds the items in the stored pages, in place of the crawl's own
    compare: Compare = "text"  # with --changed-since
    content_options: ContentOptions = DEFAULT
    metadata: bool = False
    usable_for: Sequence[str] = ()
    dedupe: bool = False
    prune: bool = False
    chunk_size: int | None = None

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UsageError(f"{self.format!r} is not a format; choose from {', '.join(FORMATS)}.")
        format, name = FORMATS[self.format], self.format.capitalize()
        if self.items:
            self._check_items()
        self._check_flags()
        if format.is_folder and (self.output is None or is_stream(self.output)):
            raise UsageError(f"{name} is a file for each page; name a folder with -o.")
        if self.is_parquet and is_gzip(self.output):
            raise UsageError("Parquet is compressed already; leave out the .gz.")
        if self.format == "wacz" and is_gzip(self.output):
            raise UsageError("A WACZ is compressed already; leave out the .gz.")
        if self.format == "chunks":
            self._check_chunks()
        for use in self.usable_for:
            _one_of(list(Use), "--usable-for", use)
        has_content = self.content or format.has_content or self.dedupe or self.compare == "content"
        if (flag := content_flag(self.content_options)) and not has_content:
            raise UsageError(
                f"{flag} shapes a page's content, and this export has none; "
                "give --content, --format markdown or --format chunks."
            )
        check_fields(self.extract, self.each)

    def _check_flags(self) -> None:
        given = {
            "--items": self.items,
            "--content": self.content,
            "--extract": self.extract,
            "--metadata": self.metadata,
            "--dedupe": self.dedupe,
            "--prune": self.prune,
            "--chunk-size": self.chunk_size is not None,
        }
        for flag, value in given.items():
            if value and flag not in FORMATS[self.format].flags:
                *others, last = (other for other in FORMATS if flag in FORMATS[other].flags)
                fix = f"one of {', '.join([*others, last])}" if others else f"--format {last}"
                typed = "--each" if flag == "--items" and self.each else flag
                raise UsageError(f"{typed} has no place in {self.format}; use {fix}.")

    def _check_chunks(self) -> None:
        if self.chunk_size is not None and self.chunk_size < MIN_CHUNK_SIZE:
            raise UsageError(f"--chunk-size is in characters; give at least {MIN_CHUNK_SIZE}.")
        named = _BY_EXTENSION.get(extension_of(self.output))
        if named not in (None, "jsonl", "parquet"):
            raise UsageError(f"Chunks cannot be {named}; end the name in .jsonl or .parquet.")

    def _check_items(self) -> None:
        if self.content or self.metadata:
            flag = "--content" if self.content else "--metadata"
            raise UsageError(f"{flag} is a page's, not an item's; export the pages for it.")
        if self.extract and self.each is None:
            raise UsageError(
                "--extract cannot add to the stored items. Give --each SELECTOR to make new ones "
                "from the stored pages, or leave out --items for a row for each page."
            )

    @property
    def needs_bodies(self) -> bool:
        reads = self.content or self.extract or self.each or self.metadata or self.dedupe
        return bool(reads) or FORMATS[self.format].needs_bodies

    @property
    def has_stored_items(self) -> bool:
        return self.items and self.each is None

    @property
    def is_parquet(self) -> bool:
        is_named_so = extension_of(self.output) in FORMATS["parquet"].extensions
        return self.format == "parquet" or (self.format == "chunks" and is_named_so)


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
    return _one_of(forms, "--content", name)


def compare_of(name: str | None, *, markup: bool) -> Compare:
    """`--markup` is the earlier spelling of `--compare markup`."""
    ways: tuple[Compare, ...] = get_args(Compare)
    if name is None:
        return "markup" if markup else "text"
    way = _one_of(ways, "--compare", name)
    if markup and name != "markup":
        raise UsageError(f"--markup contradicts --compare {name}; give only one.")
    return way


def _one_of(choices: Sequence[Choice], flag: str, name: str) -> Choice:
    if name not in choices:
        raise UsageError(f"{flag} {name!r} is not one of {', '.join(choices)}.")
    return choices[choices.index(name)]


def content_options_of(
    select: Sequence[str] | None, drop: Sequence[str] | None, *, no_links: bool
) -> ContentOptions:
    for flag, selectors in ("--content-select", select), ("--content-drop", drop):
        for css in selectors or ():
            check_css(flag, css)
    return ContentOptions(tuple(select or ()), tuple(drop or ()), links=not no_links)


def content_flag(options: ContentOptions) -> str | None:
    """The first flag that they were given by."""
    if options.select or options.drop:
        return "--content-select" if options.select else "--content-drop"
    return None if options.links else "--no-links"


def require_bodies(crawl: CrawlRow) -> None:
    if crawl.options.keep != "body":
        raise UsageError(
            f"{crawl.name} kept no content, since it ran with --keep {crawl.options.keep}; "
            "crawl again with --keep body."
        )
