"""Reading a file as the product reads a stored document."""

import pytest
from lxml import etree

from crawlctl.reading.content.source import source_of
from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.documents.tree import document_tree

URL = "https://example.com/files/manual"


def tree(body, content_type=None):
    return document_tree(source_of(body, content_type, None), URL)


def markup(element):
    """Of each child."""
    return [etree.tostring(child, encoding="unicode", with_tail=False) for child in element]


def reason(body, content_type=None):
    with pytest.raises(UnreadableDocument) as raised:
        tree(body, content_type)
    return raised.value.reason
