"""What one response says of AI use, in its headers and its meta tags."""

from collections.abc import Iterator

from lxml.etree import Element

from crawlctl.reading.metadata.headers import Headers, header_values
from crawlctl.rules.ai_use import (
    AiUse,
    Signal,
    ai_use_of,
    directive_signals,
    stated_preferences,
    tdm_preferences,
)
from crawlctl.rules.robots import product_token
from crawlctl.rules.robots_tags import directive_words, header_directives


def header_ai_use(headers: Headers, user_agent: str) -> AiUse:
    return page_ai_use(None, headers, user_agent)


def page_ai_use(root: Element | None, headers: Headers, user_agent: str) -> AiUse:
    token, tags = product_token(user_agent), [] if root is None else list(_named_tags(root))

    def tagged(*names: str) -> list[str]:
        return [content for name, content in tags if name in names]

    directives = header_directives(header_values(headers, "x-robots-tag"), token)
    words = directive_words([*directives, *tagged("robots", token)])
    media_types = header_values(headers, "content-type")
    is_image = any(label.lower().startswith("image/") for label in media_types)
    signals = directive_signals(words, is_image=is_image)
    for name in (Signal.CONTENT_SIGNAL, Signal.CONTENT_USAGE):
        signals[name] = stated_preferences(",".join(header_values(headers, name) + tagged(name)))
    # By TDMRep, the tag supersedes the header.
    name = Signal.TDM_RESERVATION
    signals[name] = tdm_preferences(tagged(name)) or tdm_preferences(header_values(headers, name))
    return ai_use_of(signals)


def _named_tags(root: Element) -> Iterator[tuple[str, str]]:
    for tag in root.iter("meta"):
        name = tag.get("name") or tag.get("http-equiv") or tag.get("property") or ""
        yield name.strip().lower(), tag.get("content", "")
