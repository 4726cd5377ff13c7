"""What a spider's callback is given. Each library is imported when a spider first uses it."""

import json
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from crawlctl.reading.content.source import Source, source_of
from crawlctl.reading.document import read_document
from crawlctl.reading.documents.errors import Reason, UnreadableDocument
from crawlctl.reading.encoding import decode_as, text_encoding
from crawlctl.reading.links import LinkKind
from crawlctl.reading.media import is_html
from crawlctl.reading.spiders.follow import Follow
from crawlctl.reading.spiders.messages import Fetched
from crawlctl.rules.admission import is_nofollow
from crawlctl.rules.fragments import within_route
from crawlctl.rules.header_text import readable
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.urls import resolve

if TYPE_CHECKING:
    import httpx
    from bs4 import BeautifulSoup
    from lxml.etree import Element
    from parsel import Selector, SelectorList

    from crawlctl.reading.content.options import Form


class SpiderPage:
    """A page that answered with a 2xx status."""

    def __init__(self, fetched: Fetched, options: CrawlOptions) -> None:
        self.url: str = fetched.url
        self.status: int = fetched.status
        self.body: bytes = fetched.body
        self.depth: int = fetched.depth
        self.data: dict[str, Any] = json.loads((fetched.request or {}).get("data", "{}"))
        self._fetched = fetched
        self._options = options
        source = source_of(fetched.body, fetched.media_type, fetched.encoding)
        self._source = source or Source(fetched.body, fetched.encoding, False)

    def __repr__(self) -> str:
        return f"<SpiderPage {self.status} {self.url}>"

    @cached_property
    def headers(self) -> "httpx.Headers":
        """Names are in any case."""
        import httpx

        headers = [(name, readable(value)) for name, value in self._fetched.headers]
        return httpx.Headers(headers, encoding="utf-8")

    @cached_property
    def text(self) -> str:
        """The body decoded, or the text of a PDF or Word document."""
        if self._source.document and not self.body.startswith(b"{\\rtf"):  # which is text itself
            return self._document_as("text")
        if self._source.is_html:
            return self._source.text
        labels = (value for name, value in self._fetched.headers if name == "content-type")
        return decode_as(self.body, text_encoding(self.body, next(labels, "")))

    @property
    def unreadable(self) -> Reason | None:
        """Why a document has no text, such as "scanned". None for any other page."""
        if self._source.document and isinstance(self._document, str):
            return self._document
        return None

    def json(self) -> Any:
        return json.loads(self.text)

    def urljoin(self, href: str) -> str:
        """The full URL of a link on the page."""
        base = self._fetched.base or self.url
        return urljoin(base, within_route(href.strip(), base))

    def css(self, query: str) -> "SelectorList[Selector]":
        return self._markup.css(query)

    def xpath(self, query: str, **variables: Any) -> "SelectorList[Selector]":
        """In XML, names match whatever their namespace."""
        return self._markup.xpath(query, **variables)

    def jmespath(self, query: str) -> "SelectorList[Selector]":
        return self._json.jmespath(query)

    @cached_property
    def soup(self) -> "BeautifulSoup":
        from bs4 import BeautifulSoup

        return BeautifulSoup(self._markup_text, "lxml-xml" if self._is_xml else "lxml")

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """What the page declares of itself."""
        from crawlctl.reading.metadata import page_metadata, source_metadata

        if self._source.document:
            found = source_metadata(self._source, self.url, self._fetched.headers)
            return {name: value for name, value in found.items() if name != "ai_use"}
        return page_metadata(self._markup.root, self._fetched.headers)

    @cached_property
    def markdown(self) -> str:
        """Its main content, as `export --format markdown` has it."""
        from crawlctl.reading.content.tree import main_content

        if self._source.document:
            return self._document_as("markdown")
        if self._source.is_html:
            return main_content(self._source, self.url, "markdown")
        return self.text

    def links(self) -> list[Follow]:
        """A `Follow`, with a full URL, for each link that a crawl without a spider would take."""
        fetched = self._fetched
        document = read_document(
            self.url,
            fetched.headers,
            self.body,
            user_agent=self._options.user_agent,
            assets=False,
            sitemap=not is_html(fetched.media_type, self.body),
            max_links=self._options.max_links + 1,  # so that the page is marked as truncated
            edition=self._options.edition,
        )
        links = [link for link in document.links if link.kind != LinkKind.ASSET]
        if self._options.obey_rel_nofollow:
            links = [link for link in links if not is_nofollow(link.rel)]
        hrefs = dict.fromkeys(within_route(link.href, document.base) for link in links)
        urls = dict.fromkeys(resolve(href, document.base, document.encoding) for href in hrefs)
        return [Follow(url) for url in urls if url]

    @property
    def _is_xml(self) -> bool:
        return not self._source.has_content and (self._fetched.media_type or "").endswith("xml")

    @cached_property
    def _document(self) -> "Element | Reason":
        from crawlctl.reading.documents.tree import document_tree

        try:
            return document_tree(self._source, self.url)
        except UnreadableDocument as error:  # no fault of the spider's, so it must not fail
            return error.reason

    def _document_as(self, form: "Form") -> str:
        from crawlctl.reading.content.forms import written

        return "" if isinstance(self._document, str) else written(deepcopy(self._document), form)

    @property
    def _markup_text(self) -> str:
        return self._document_as("html") if self._source.document else self.text

    @cached_property
    def _markup(self) -> "Selector":
        from parsel import Selector

        selector = Selector(self._markup_text, "xml" if self._is_xml else "html")
        if self._is_xml:
            selector.remove_namespaces()  # or //entry would match nothing in an Atom feed
        return selector

    @cached_property
    def _json(self) -> "Selector":
        from parsel import Selector

        return Selector(root=self.json(), type="json")
