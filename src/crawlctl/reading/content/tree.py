"""The content tree: the one shape that pages and documents take on their way to any form.

Its root is a div. It holds only text, tags of text structure, and http(s) links and images.
A heading may have the `id` that leads to it, and a PDF has a `<div data-page>` for each page.
"""

from lxml.etree import Element

from crawlctl.reading.content.forms import written
from crawlctl.reading.content.options import DEFAULT, ContentOptions, Form
from crawlctl.reading.content.region import main_region
from crawlctl.reading.content.source import Source


def content_tree(source: Source, url: str, options: ContentOptions = DEFAULT) -> Element:
    return main_region(source.text, url)


def main_content(source: Source, url: str, form: Form, options: ContentOptions = DEFAULT) -> str:
    return written(content_tree(source, url, options), form)
