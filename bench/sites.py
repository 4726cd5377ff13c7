"""The sites that are crawled. Made-up ones are seeded, so every run gets the same bytes."""

import gzip
import os
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from html import unescape
from itertools import accumulate
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from bench import Unavailable

PAGE_BYTES = 25_000
LINKS = 70
MENU_LINKS = 20  # the same on every page
CHILDREN = 5  # these links form a tree, so every page can be reached
PRODUCTS = 20  # on a page of the catalogue
OWN_URL = "@@url@@"  # nginx fills it in where origins share files, so that no two bodies are equal
PORT, OWN_NUMBER = "@@port@@", "@@number@@"  # and these: the second is the number in the host
CROSS_LINKS = 5
ASSETS = "/assets/"  # a browser may ask for these any number of times

DEBIAN_DOCS = {
    "postgresql-doc-15": Path("/usr/share/doc/postgresql-doc-15/html"),
    "python3.11-doc": Path("/usr/share/doc/python3.11/html"),
}

_HREF = re.compile(r'<a\s[^>]*?href="([^"#]*)')


@dataclass(frozen=True)
class Site:
    root: Path
    seed: str
    pages: Mapping[str, int]  # the status of each path that links lead to from the seed
    data: frozenset[str] = frozenset()  # the paths that its scripts ask for, each once
    is_secure: bool = False  # served over TLS, and with gzip


def path_of(number: int) -> str:
    return f"/p/{number}.html"


def linked_site(folder: Path, pages: int) -> Site:
    """Pages with a shared menu, and other links that lead all over the site."""

    def links(number: int, chance: random.Random) -> list[str]:
        menu = [path_of(n % pages) for n in range(MENU_LINKS)]
        children = [f"{(number * CHILDREN + n + 1) % pages}.html" for n in range(CHILDREN)]
        others = [
            path_of(chance.randrange(pages)) + chance.choice(["", "", "", "#notes"])
            for _ in range(LINKS - MENU_LINKS - CHILDREN)
        ]
        return menu + children + others

    return _write(folder / f"linked-{pages}", pages, links)


def crossing_site(folder: Path, pages: int, hosts: Sequence[str]) -> Site:
    """For many origins. Each page of each origin also has links of its own to five of `hosts`."""

    def links(number: int, chance: random.Random) -> list[str]:
        near = [path_of(chance.randrange(pages)) for _ in range(LINKS - CROSS_LINKS)]
        path = f"/p/1{OWN_NUMBER}{number:02}.html"
        return near + [f"http://{host}:{PORT}{path}" for host in chance.sample(hosts, CROSS_LINKS)]

    return _write(folder / f"crossing-{pages}-{len(hosts)}", pages, links)


def chain_site(folder: Path, pages: int) -> Site:
    """Each page links only to the next."""

    def links(number: int, _: random.Random) -> list[str]:
        return [path_of(number + 1)] if number + 1 < pages else []

    return _write(folder / f"chain-{pages}", pages, links)


def catalogue(folder: Path, pages: int) -> Site:
    """Lists of products, numbered from 0. Each leads to the first, its neighbours and others."""

    def links(number: int, _: random.Random) -> list[str]:
        children = (number * CHILDREN + n + 1 for n in range(CHILDREN))
        return [path_of(n % pages) for n in (0, number - 1, number + 1, *children)]

    def products(number: int, chance: random.Random) -> str:
        words, _ = language()
        rows = (
            f'<li class="product" id="{sku}"><h2>{" ".join(chance.choices(words, k=3))}</h2>'
            f'<span class="price">{chance.uniform(1, 500):.2f}</span></li>\n'
            for sku in range(number * PRODUCTS, (number + 1) * PRODUCTS)
        )
        return f"<ul>{''.join(rows)}</ul>\n"

    return _write(folder / f"catalogue-{pages}", pages, links, products)


def over_tls(site: Site) -> Site:
    """Its pages are compressed beforehand, as in a CDN's cache: nginx shares the cores."""
    for path in site.pages:
        page = site.root / path.lstrip("/")
        if not (packed := page.with_name(f"{page.name}.gz")).exists():
            packed.write_bytes(gzip.compress(page.read_bytes(), 6, mtime=0))
    os.sync()
    return replace(site, is_secure=True)


def debian_docs(package: str) -> Site:
    """An installed manual. Its pages are found here, by none of the contenders' parsers."""
    root, seed = DEBIAN_DOCS[package], "/index.html"
    if not root.is_dir():
        raise Unavailable(f"{root} is missing: apt-get install {package}")
    pages: dict[str, int] = {}
    found = {seed}
    while found:
        path = found.pop()
        file = root / urlsplit(path).path.lstrip("/")
        pages[path] = 200 if file.is_file() else 404
        if file.is_file() and file.suffix == ".html":
            hrefs = {unescape(href).strip() for href in _HREF.findall(file.read_text("utf-8"))}
            local = {urljoin(path, href) for href in hrefs if not urlsplit(href).scheme}
            found |= {target for target in local if target not in pages}
    return Site(root, seed, pages)


def _write(
    root: Path,
    pages: int,
    links: Callable[[int, random.Random], list[str]],
    opening: Callable[[int, random.Random], str] = lambda number, chance: "",
) -> Site:
    if not root.exists():
        (root / "p").mkdir(parents=True)
        for number in range(pages):
            chance = random.Random(number)
            page = _page(number, links(number, chance), opening(number, chance), chance)
            (root / path_of(number).lstrip("/")).write_text(page)
        os.sync()  # or writing these back would slow PostgreSQL's commits
    return Site(root, path_of(0), {path_of(number): 200 for number in range(pages)})


def _page(number: int, hrefs: Sequence[str], opening: str, chance: random.Random) -> str:
    words, sentences = language()
    items = "".join(
        f'<li class="entry"><a href="{href}">{" ".join(chance.choices(words, k=2))}</a></li>\n'
        for href in hrefs
    )
    parts = [
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>Page {number}</title>'
        f"</head>\n<body><nav><ul>\n{items}</ul></nav>\n<main><h1>Page {number} {OWN_URL}</h1>\n"
        f"{opening}"
    ]
    size = len(parts[0])
    while size < PAGE_BYTES:
        parts.append(
            f'<div class="block"><p>{" ".join(chance.choices(sentences, k=3))}</p></div>\n'
        )
        size += len(parts[-1])
    return "".join(parts) + "</main></body></html>\n"


@cache
def language() -> tuple[list[str], list[str]]:
    """Words with Zipf's frequencies, so that pages compress about as well as prose does."""
    chance = random.Random(0)
    syllables = [first + second for first in "bdfghklmnprstvw" for second in "aeiou"]
    words = ["".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(5000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def sentence() -> str:
        *plain, marked = chance.choices(words, cum_weights=weights, k=chance.randint(6, 18))
        tag = chance.choice(["em", "code", "span"])
        return f"{' '.join(plain).capitalize()} <{tag}>{marked}</{tag}>."

    return words, [sentence() for _ in range(10_000)]
