"""The other pages that a page declares, in <link> tags or in its Link header."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from crawlctl.reading.media import HTML, XHTML

MAX_DECLARED = 1000  # in a page's tags, and again in its headers
CANONICAL = "canonical"

_SEQUENCE = frozenset(("next", "prev", "previous", "first", "last", "start"))
_STRUCTURE = frozenset(
    {"up", "top", "home", "index", "contents", "toc", "chapter", "section", "subsection"}
    | {"appendix", "glossary", "help", "search", "author", "license", "copyright"}
    | {"privacy-policy", "terms-of-service"}
)
_LANGUAGE = re.compile(r"[\w-]{1,35}", re.ASCII)
# `<URL>` and its parameters, in which a quoted value may hold commas and brackets.
_HEADER_LINK = re.compile(r'<([^<>]*+)>((?>[^<"]++|"[^"]*+"?)*+)')
_PARAMETER = re.compile(r""";\s*+([\w*-]++)\s*+=\s*+(?:"([^"]*+)|'([^';]*+)|([^\s;,]*+))""")


class Declared(NamedTuple):
    href: str
    rel: str
    role: str | None  # for search engines: CANONICAL, or "hreflang" and the language


def declared_page(link: Mapping[str, str]) -> Declared | None:
    """From a link's attributes. A feed, a print view or another format of the page is no page."""
    if not (href := link.get("href", "").strip()):
        return None
    rels = link.get("rel", "").lower().split()
    if CANONICAL in rels:
        return Declared(href, CANONICAL, CANONICAL)
    if rel := next((rel for rel in rels if rel in _SEQUENCE), None):
        return Declared(href, rel, None)  # of any type, as in an API's pages of results
    if link.get("type", HTML).partition(";")[0].strip().lower() not in (HTML, XHTML):
        return None
    if rels == ["alternate"] and "media" not in link:
        language = _LANGUAGE.match(link.get("hreflang", "").strip())
        return Declared(href, "alternate", language and f"hreflang {language[0]}")
    rel = next((rel for rel in rels if rel in _STRUCTURE), None)
    return Declared(href, rel, None) if rel else None


def in_link_header(value: str) -> Iterator[Declared]:
    return filter(None, map(declared_page, header_links(value)))


def header_links(value: str) -> Iterator[dict[str, str]]:
    """Each as the attributes of the <link> tag that would say the same."""
    for link in _HEADER_LINK.finditer(value):
        found = reversed(_PARAMETER.findall(link[2]))  # of two with one name, the first counts
        parameters = {name.lower(): "".join(spellings) for name, *spellings in found}
        yield parameters | {"href": link[1]}
