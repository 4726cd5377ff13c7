"""Plain text and Markdown files as content trees, so that they are chunked as pages are."""

import re
from html import escape

from lxml.etree import Element
from markdown_it import MarkdownIt

from crawlctl.reading.content.options import ContentOptions
from crawlctl.reading.content.source import Source
from crawlctl.reading.content.tree import content_tree

_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:)(.*?\n)---\n", re.DOTALL)
_BLANK_LINES = re.compile(r"\n(?:[ \t\f]*+\n)++")
_LAID_OUT = re.compile(r"^[ \t]|\S(?:\t| {3,}+)\S", re.MULTILINE)


def file_tree(source: Source, url: str, *, is_markdown: bool, links: bool) -> Element:
    text = re.sub(r"\r\n?", "\n", source.text)
    html = _from_markdown(text) if is_markdown else _from_plain_text(text)
    page = Source(f"<body>{html}".encode(errors="replace"), "utf-8", is_html=True)
    return content_tree(page, url, ContentOptions(select=("body",), links=links))


def _from_markdown(text: str) -> str:
    """Front matter would be read as a rule and a heading."""
    fenced = _FRONT_MATTER.sub(r"````yaml\n\1````\n", text)
    html: str = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(fenced)
    return html


def _from_plain_text(text: str) -> str:
    """A paragraph with indents or columns is set as code, which keeps them."""
    paragraphs = (escape(paragraph.strip("\n")) for paragraph in _BLANK_LINES.split(text))
    return "".join(
        f"<pre>{lines}</pre>" if _LAID_OUT.search(lines) else _with_breaks(lines)
        for lines in paragraphs
    )


def _with_breaks(lines: str) -> str:
    return "<p>" + lines.replace("\n", "<br>") + "</p>"
