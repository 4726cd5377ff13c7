"""The content tree: the one shape that pages and documents take on their way to any form.

Its root is a div. It holds only text, tags of text structure, and http(s) links and images.
A heading may have the `id` that leads to it, and a PDF has a `<div data-page>` for each page.
That has `data-unread` too if the page is only a picture, or is damaged.
"""

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.forms import written
from crawlctl.reading.content.inert import make_inert
from crawlctl.reading.content.markup.rewrite import rewrite
from crawlctl.reading.content.markup.spacing import space_labels
from crawlctl.reading.content.options import DEFAULT, ContentOptions, Form
from crawlctl.reading.content.parsing import parse_page
from crawlctl.reading.content.region.choice import is_manual, main_region
from crawlctl.reading.content.region.landmarks import drop_controls
from crawlctl.reading.content.source import Source
from crawlctl.reading.content.tables import TABLE_PARTS, dissolve


def content_tree(source: Source, url: str, options: ContentOptions = DEFAULT) -> Element:
    """Of a source that `has_content`. Selectors do not apply to a document."""
    if not source.document:
        return _page_tree(source.text, url, options)
    from crawlctl.reading.documents.tree import document_tree

    tree = document_tree(source, url)
    if not options.links:
        etree.strip_tags(tree, "a", "img")
    return tree


def main_content(source: Source, url: str, form: Form, options: ContentOptions = DEFAULT) -> str:
    return written(content_tree(source, url, options), form)


def _page_tree(html: str, url: str, options: ContentOptions) -> Element:
    page, base, selected = parse_page(html, url, options)
    if options.select:
        region = _gathered(page, selected)
    else:
        from_manual = is_manual(page)
        rewrite(page)
        region = main_region(page, from_manual=from_manual)
        if not from_manual:
            space_labels(region)
    make_inert(region, base, links=options.links)
    return region


def _gathered(page: Element, selected: list[Element]) -> Element:
    """Each in a block of its own, so that two inline elements do not run together."""
    for element in selected:
        if element.tag in ("noscript", "template", "dialog", "title"):
            element.tag = "div"
    rewrite(page)
    region = etree.Element("div")
    for element in selected:
        drop_controls(element)
        if element.tag in TABLE_PARTS:
            dissolve(element)
        element.tail = None
        etree.SubElement(region, "div").append(element)
    return region
