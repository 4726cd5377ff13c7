"""The pages of the WCXB benchmark, and its measure."""

import gzip
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from zlib import crc32

FOLDER = Path(__file__).parents[3] / "shared" / "conformance" / "main-content"
PARTS = 5  # of the sites; the first part is held out of all training

_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Sample:
    file: Path
    url: str
    type: str
    truth: str

    @property
    def body(self) -> bytes:
        return gzip.decompress(self.file.read_bytes())

    @property
    def site(self) -> str:
        return urlsplit(self.url).netloc.removeprefix("www.")

    @property
    def part(self) -> int:
        return crc32(self.site.encode()) % PARTS

    @property
    def is_held_out(self) -> bool:
        return self.part == 0


def samples(folder: Path = FOLDER) -> list[Sample]:
    with gzip.open(folder / "truth.jsonl.gz") as lines:
        return [
            Sample(
                folder / "html" / f"{row['id']}.html.gz",
                row["url"],
                row["type"],
                row["main_content"] or "",
            )
            for row in map(json.loads, lines)
        ]


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def f1(found: str, truth: str) -> float:
    ours, theirs = Counter(words(found)), Counter(words(truth))
    size = ours.total() + theirs.total()
    return 2 * (ours & theirs).total() / size if size else 1.0
