"""Telling an empty script shell, which `--render auto` renders, from a page with content."""

import re

from lxml import etree

from crawlctl.reading.encoding import decode_as
from crawlctl.reading.placeholders import has_placeholder_for_content, is_slot

NEXT_TO_NO_TEXT = 40  # characters; room for "Loading…"
LITTLE_TEXT = 200

# The values of <script type> that a browser runs, the empty one included.
_SCRIPT_TYPES = re.compile(r"\s*(|module|(text|application)/(java|ecma)script)\s*", re.IGNORECASE)
_MOUNT_IDS = frozenset(("root", "app", "__next", "__nuxt", "___gatsby", "q-app", "svelte"))
_HAS_HANDLER = etree.XPath("boolean(//@*[starts-with(name(), 'on')])")


def runs_script(body: bytes, encoding: str) -> bool:
    """It has a script that a browser would run, or a handler such as `onload`."""
    root = _parse(body, encoding)
    return root is not None and (_has_script(root) or bool(_HAS_HANDLER(root)))


def looks_like_shell(body: bytes, encoding: str) -> bool:
    """It runs a script, and has a place that waits to be filled or is as good as empty."""
    root = _parse(body, encoding)
    if root is None or not _has_script(root):
        return False
    if has_placeholder_for_content(root):
        return True
    etree.strip_elements(root, "script", "style", "noscript", "template", "title", with_tail=False)
    if _is_bare(root):
        return True
    has_little_text = not _has_text(root, LITTLE_TEXT)
    mounts_left = len(_MOUNT_IDS)  # nested ones would each be read to the end
    for element in root.iter(etree.Element):
        if element.get("id") in _MOUNT_IDS or element.tag == "app-root":
            if (mounts_left := mounts_left - 1) >= 0 and _is_bare(element):
                return True
        elif has_little_text and is_slot(element):
            return True
    return False


def _parse(body: bytes, encoding: str) -> etree.Element | None:
    parser = etree.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    return etree.fromstring(decode_as(body, encoding).encode(errors="replace") or b"<p>", parser)


def _has_script(root: etree.Element) -> bool:
    return any(_SCRIPT_TYPES.fullmatch(script.get("type", "")) for script in root.iter("script"))


def _is_bare(element: etree.Element) -> bool:
    return not _has_text(element, NEXT_TO_NO_TEXT) and element.find(".//a[@href]") is None


def _has_text(element: etree.Element, characters: int) -> bool:
    for text in element.itertext():
        characters -= len(" ".join(text.split()))
        if characters <= 0:
            return True
    return False
