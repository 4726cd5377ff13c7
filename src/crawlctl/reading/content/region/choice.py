"""Which way a page's content is found: by its landmarks, or block by block with the model."""

import re

from lxml.etree import Element

from crawlctl.reading.content.elements import weight
from crawlctl.reading.content.region.blocks import Layout, layout_of
from crawlctl.reading.content.region.comments import drop_comments
from crawlctl.reading.content.region.landmarks import by_landmarks, drop_navigation
from crawlctl.reading.content.region.model import chances_of, trained
from crawlctl.reading.content.region.pruning import kept_blocks, prune
from crawlctl.reading.content.tables import dissolve_layout_tables

MIN_CLASSES = 20  # with fewer, a page is too plain to hold much that its tags do not give away
MIN_BLOCKS, MAX_BLOCKS = 10, 5000  # the model has seen few pages beyond these

_MANUAL_TOOLS = re.compile(
    r"\A(?:docutils|sphinx|docbook|mkdocs|zensical|docusaurus|asciidoctor|antora|vitepress|vuepress"
    r"|starlight|doxygen|javadoc|rustdoc|pdoc|exdoc|texi|makeinfo|pandoc|quarto|bookdown)"
    r"|_static/documentation_options\.js",  # Sphinx names no generator on its indexes
    re.IGNORECASE,
)


def is_manual(page: Element) -> bool:
    """Ask while it has its scripts. Such tools put nothing but content in the main region."""
    signs = page.xpath("//meta[@name='generator']/@content | //script/@src")
    return any(map(_MANUAL_TOOLS.search, signs))


def main_region(page: Element, *, from_manual: bool) -> Element:
    # Docsify's <main> holds its sidebar too, with a title that would pass for the page's.
    for article in page.iterfind(".//article[@id='main'][@class='markdown-section']"):
        if weight(article):
            return article
    if from_manual:
        return by_landmarks(page)
    if len(set(page.xpath("descendant::*/@class"))) < MIN_CLASSES:
        drop_comments(page)
        return by_landmarks(page)
    layout = candidates(page)
    if MIN_BLOCKS <= len(layout.blocks) <= MAX_BLOCKS:
        kept = kept_blocks(layout, chances_of(layout, trained()))
        if sum(kept) > 1:
            prune(layout, kept)
            return page
    return by_landmarks(page)


def candidates(page: Element) -> Layout:
    """The blocks that are not evidently something else."""
    drop_navigation(page, is_whole_page=False)
    drop_comments(page)
    dissolve_layout_tables(page)
    return layout_of(page)
