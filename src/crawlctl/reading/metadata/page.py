"""An HTML page's metadata: where each value is looked for, in order."""

import re
from itertools import islice
from typing import Any

from lxml.etree import Element

from crawlctl.reading.metadata.headers import Headers, header_values
from crawlctl.reading.metadata.json_ld import JsonLd
from crawlctl.reading.metadata.language import tree_language
from crawlctl.reading.metadata.tags import MetaTags, bylines, microdata, times
from crawlctl.reading.metadata.values import (
    as_author,
    as_date,
    as_http_date,
    as_language,
    as_text,
    first,
)

MAX_OPEN_GRAPH_KEYS = 100

# Each publishing system has a name of its own, such as `parsely-pub-date` or `last-updated`.
_PUBLISHED = re.compile(
    r"pub(?:lish|lished|lication)?[-_ ]?(?:date|time)|date[-_ ]?pub|^(?:sailthru\.)?date$"
)
_MODIFIED = re.compile(r"modified|updated|lastmod|^revised$")


def page_metadata(root: Element, headers: Headers) -> dict[str, Any]:
    """Each text is the first that is declared, or None. A page's dates are as it writes them."""
    meta, linked = MetaTags(root), JsonLd(root)
    return {
        "title": first(
            as_text,
            [str(root.xpath("string(descendant::title[not(ancestor::svg)][1])"))],
            meta.texts("og:title", "twitter:title", "citation_title", "dc.title"),
            linked.texts("headline"),
        ),
        "description": first(
            as_text,
            meta.texts("description", "og:description", "twitter:description"),
            linked.texts("description"),
            meta.texts("dc.description", "dc.abstract", "citation_abstract"),
        ),
        "language": first(
            as_language,
            [root.get("lang"), root.get("xml:lang")],
            (body.get("lang") for body in root.iterchildren("body")),
            meta.texts("content-language", "language", "dc.language", "citation_language"),
            linked.texts("inLanguage"),
            header_values(headers, "content-language"),
            meta.texts("og:locale"),
        )
        or tree_language(root),
        "author": first(
            as_author,
            meta.people("citation_author", "author", "dc.creator"),
            linked.texts("author"),
            meta.texts("article:author", "parsely-author", "sailthru.author", "byl"),
            microdata(root, "author"),
            meta.twitter_author(),
            bylines(root),
        ),
        "published": first(
            as_date,
            meta.texts("article:published_time"),
            linked.texts("datePublished"),
            microdata(root, "datePublished"),
            meta.texts("citation_publication_date", "citation_date", "citation_online_date"),
            meta.texts("dc.issued", "dc.date.issued", "dc.date", "dc.created", "dc.date.created"),
            meta.texts_like(_PUBLISHED),
            linked.texts("dateCreated"),
            microdata(root, "dateCreated"),
            times(root, modified=False),
        ),
        "modified": first(
            as_date,
            meta.texts("article:modified_time", "og:updated_time"),
            linked.texts("dateModified"),
            microdata(root, "dateModified"),
            meta.texts_like(_MODIFIED),
            times(root, modified=True),
        )
        or first(as_http_date, header_values(headers, "last-modified")),
        "open_graph": dict(islice(meta.open_graph(), MAX_OPEN_GRAPH_KEYS)),
        "json_ld": linked.objects,
    }
