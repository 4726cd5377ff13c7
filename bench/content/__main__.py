"""Main content's F1 and CPU time beside trafilatura's: `python -m bench.content [FOLDER]`."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from bench.content.corpus import FOLDER, Sample, f1, samples
from crawlctl.reading.content.source import Source
from crawlctl.reading.content.tree import main_content

WORST_SHOWN = 10


def with_crawlctl(body: bytes, url: str) -> str:
    return main_content(Source(body, "utf-8", True), url, "text")


def with_trafilatura(body: bytes, url: str) -> str:
    import trafilatura

    return trafilatura.extract(body.decode(errors="replace"), url, include_comments=False) or ""


def measured(read: Callable[[bytes, str], str], sample: Sample) -> tuple[float, float]:
    """The F1, and the CPU seconds."""
    body, began = sample.body, time.process_time()
    text = read(body, sample.url)
    seconds = time.process_time() - began
    return f1(text, sample.truth), seconds


def main(folder: Path) -> None:
    pages = samples(folder)
    readers = {"crawlctl": with_crawlctl, "trafilatura": with_trafilatura}
    for read in readers.values():
        measured(read, pages[0])  # to leave out imports
    # They take turns, so that a busy machine slows them alike.
    results = {page: [measured(read, page) for read in readers.values()] for page in pages}
    rows = {"all": pages, "held out": [page for page in pages if page.is_held_out]}
    rows |= {kind: [p for p in pages if p.type == kind] for kind in sorted({p.type for p in pages})}

    def show(name: str, chosen: list[Sample], value: Callable[[float, float], float]) -> None:
        means = (mean(value(*results[page][n]) for page in chosen) for n in range(len(readers)))
        print(f"{name:14}{len(chosen):6}", *(f"{each:12.3f}" for each in means))

    print(f"{'':14}{'pages':>6}", *(f"{name:>12}" for name in readers))
    for name, chosen in rows.items():
        show(name, chosen, lambda score, seconds: score)
    show("ms a page", pages, lambda score, seconds: 1000 * seconds)
    print("\nOur worst:")
    for page in sorted(pages, key=lambda page: results[page][0])[:WORST_SHOWN]:
        print(f"{results[page][0][0]:.2f}  {page.file.name}  {page.type}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
