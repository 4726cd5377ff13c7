"""Reading a string of HTML as the product reads a stored page."""

from crawlctl.reading.content.options import ContentOptions
from crawlctl.reading.content.source import Source
from crawlctl.reading.content.tree import content_tree, main_content

URL = "https://example.com/docs/page.html"
PROSE = "<p>The words that people came for, which are most of the page's text by far.</p>"


def source(html):
    return Source(html.encode(errors="replace"), "utf-8", True)


def tree(html, **options):
    return content_tree(source(html), URL, ContentOptions(**options))


def content(html, form, **options):
    return main_content(source(html), URL, form, ContentOptions(**options))


def markdown(html, **options):
    return content(html, "markdown", **options)


def text(html, **options):
    return content(html, "text", **options)
