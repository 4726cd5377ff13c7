"""Telling a page that says "not found" under a good status from one that is about those words."""

import re
from urllib.parse import unquote

from crawlctl.reading.markup import visible_text
from crawlctl.rules.fragments import route_in_path
from crawlctl.rules.urls import target_of

MAX_TEXT = 1200  # characters, of a page whose title or heading says so
MAX_UNTITLED_TEXT = 300  # of one that says so only in its text
MAX_MARKUP = 100_000
MAX_UNTITLED_MARKUP = 2000

_THING = r"(?:page|file|document|resource|url|content|article|post|product|item)"
_ASKED_FOR = r"(?:(?: that)? you(?: are|'re| were)? (?:requested|asked for|looking for))?"
_IS_MISSING = (
    r"(?:(?:is |was )?not found|(?:does not|doesn't|no longer) exists?"
    r"|(?:could not|couldn't|cannot|can't) be found|(?:is )?no longer available)"
)
_STATEMENT = (
    rf"(?:(?:the|this|that) )?(?:requested )?{_THING}{_ASKED_FOR} {_IS_MISSING}|no such {_THING}"
    rf"|we (?:could not|couldn't|cannot|can't)(?: seem to)? find (?:the|this|that) {_THING}"
    rf"{_ASKED_FOR}"
    r"|(?:die )?seite (?:wurde )?nicht gefunden|page (?:introuvable|non trouvée)"
    r"|página (?:no|não) encontrada|pagina (?:non trovata|niet gevonden)|nie znaleziono strony"
    r"|sidan (?:hittades inte|kunde inte hittas)|sayfa bulunamadı|страница не найдена"  # noqa: RUF001
    r"|ページが見つかりません(?:でした)?|页面(?:未找到|不存在)|找不到[页頁]面"
    r"|페이지를 찾을 수 없습니다"
)
_CODE = r"(?:(?:http )?(?:error|fehler|erreur|erro) )?404(?: error| page)?"
_LABEL = re.compile(
    rf"(?:(?:oops|whoops|sorry|error),? )?(?:{_CODE}|(?:{_CODE} )?(?:not found|{_STATEMENT}))"
    r"(?: \(?404\)?)?"
)
_HINT = re.compile(r"404|n[oi']|intr|inte|[^ -~]")  # every label has one, and is slower to try
_ANY_STATEMENT = re.compile(rf"{_STATEMENT}|404 not found")
_PARTS = re.compile(r"\s[-\u2013\u2014/]\s|[|:·•»!.。]")
_NAMES_IT = re.compile(r"(?<![0-9])404(?![0-9])|not.?found", re.IGNORECASE)


def says_not_found(title: str, heading: str, text: str, start: int, end: int) -> bool:
    """From `start` to `end` is the page's own content."""
    if _is_label(_plain(f"{title}|{heading}")):
        return end - start <= MAX_MARKUP and len(_words(text[start:end])) <= MAX_TEXT
    if end - start > MAX_UNTITLED_MARKUP:
        return False
    words = _words(text[start:end])
    if len(words) > MAX_UNTITLED_TEXT or not _ANY_STATEMENT.search(words):
        return False
    # As a sentence of its own, and not as a link's text or a quotation.
    prose = re.sub(r"(?is)<(a|code|pre|q)\b.*?</\1>", "", text[start:end]).replace("<", ".<")
    return _is_label(_words(prose))


def is_named_for_it(url: str) -> bool:
    """Such as /404.html, or /docs/errors/not-found, which a link may well mean."""
    return _NAMES_IT.search(unquote(target_of(route_in_path(url)))) is not None


def _is_label(text: str) -> bool:
    """Whether one of its sentences, or of the parts of a title, says only that."""
    parts = _PARTS.split(text) if _HINT.search(text) else ()
    return any(_LABEL.fullmatch(part.strip()) for part in parts)


def _words(markup: str) -> str:
    return _plain(" ".join(visible_text(markup).split()))


def _plain(text: str) -> str:
    return text.lower().replace("\u2019", "'")
