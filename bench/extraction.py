"""The CPU time of --extract beside parsel's: `python -m bench.extraction FOLDER_OF_HTML`."""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from parsel import Selector

from crawlctl.reading.fields import extract_fields

FIELDS = ["heading=h1", "next=link[rel=next]@href", "functions[]=dl.function > dt@id"]
ROUNDS = 5


def with_crawlctl(html: str) -> object:
    return extract_fields(FIELDS, html, "http://localhost/")


def with_parsel(html: str) -> object:
    page = Selector(html)
    return {
        "heading": page.css("h1").xpath("normalize-space()").get(),
        "next": page.css("link[rel=next]::attr(href)").get(),
        "functions": page.css("dl.function > dt::attr(id)").getall(),
    }


def cpu_seconds(pages: Sequence[str]) -> dict[Callable[[str], object], float]:
    """Both read each page, and take turns to go first, so that a busy machine slows them alike."""
    seconds: dict[Callable[[str], object], float] = {with_crawlctl: 0.0, with_parsel: 0.0}
    for number, html in enumerate(pages):
        for read in list(seconds)[:: 1 if number % 2 else -1]:
            began = time.process_time()
            read(html)
            seconds[read] += time.process_time() - began
    return seconds


def main(folder: str) -> None:
    pages = [path.read_text() for path in sorted(Path(folder).rglob("*.html"))]
    cpu_seconds(pages[:1])  # to leave out imports and compiling
    for _ in range(ROUNDS):
        ours, theirs = cpu_seconds(pages).values()
        print(f"{len(pages)} pages: crawlctl {ours:.2f} s, parsel {theirs:.2f} s")


if __name__ == "__main__":
    main(sys.argv[1])
