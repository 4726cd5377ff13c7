"""Tells a bot check from the page that was asked for.

The vendors also put sensor scripts on ordinary pages, and articles quote their markup. So a
header decides only where the vendor sends it with nothing but a challenge, and a body only when
it holds the challenge's own markup and next to no text.
"""

import re
from collections.abc import Sequence

from crawlctl.reading.markup import visible_text

MAX_CHALLENGE_BYTES = 256 * 1024
# A check served as a success is small, which spares most pages the search.
MAX_SUCCESS_CHALLENGE_BYTES = 16 * 1024
MAX_CHALLENGE_TEXT = 2000

_REFUSALS = frozenset((202, 401, 403, 405, 428, 429, 503))
_HEADERS = {
    ("cf-mitigated", "challenge"): "Cloudflare",
    ("x-amzn-waf-action", "challenge"): "AWS WAF",
    ("x-amzn-waf-action", "captcha"): "AWS WAF",
    ("x-vercel-mitigated", "challenge"): "Vercel",
    ("sg-captcha", "challenge"): "SiteGround",
}
_HEADER_NAMES = frozenset(name for name, _ in _HEADERS)
# Found only on the challenge itself, whatever its status.
_CHALLENGE_MARKS = {
    b"window._cf_chl_opt": "Cloudflare",
    b"window.gokuProps": "AWS WAF",
    b"/_sec/verify?provider=interstitial": "Akamai",
    b"/_Incapsula_Resource?CWUDNSAI": "Imperva",
    b"/_Incapsula_Resource?SWUDNSAI": "Imperva",
    b'id="anubis_challenge"': "Anubis",
    b"sucuri_cloudproxy_js": "Sucuri",
}
# Also found on ordinary pages, so they count only with a refusal.
_REFUSAL_MARKS = {
    **_CHALLENGE_MARKS,
    b"cf-browser-verification": "Cloudflare",
    b"captcha-delivery.com": "DataDome",
    b"/_sec/cp_challenge/": "Akamai",
    b"px-captcha": "PerimeterX",
    b"/.well-known/ddos-guard/js-challenge": "DDoS-Guard",
}
# A mark that comes after one of these tags may be quoted by an article.
_QUOTATION = re.compile(r"<(?:code|pre|textarea)[\s>]", re.IGNORECASE)


def challenge_vendor(status: int, headers: Sequence[tuple[str, str]], body: bytes) -> str | None:
    """Whose bot check this response is, if it is one. Header names are in lower case."""
    for name, value in headers:
        if name in _HEADER_NAMES and (vendor := _HEADERS.get((name, value.strip().lower()))):
            return vendor
    if status in _REFUSALS and len(body) <= MAX_CHALLENGE_BYTES:
        marks = _REFUSAL_MARKS
    elif status == 200 and len(body) <= MAX_SUCCESS_CHALLENGE_BYTES:
        marks = _CHALLENGE_MARKS
    else:
        return None
    for mark, vendor in marks.items():
        if mark in body and _is_bare_page_with(mark.decode(), body.decode("utf-8", "replace")):
            return vendor
    return None


def _is_bare_page_with(mark: str, page: str) -> bool:
    if not page.lstrip("\ufeff \t\r\n").startswith("<"):
        return False
    if _QUOTATION.search(page, 0, page.find(mark)):
        return False
    text = " ".join(visible_text(page).split())
    return len(text) <= MAX_CHALLENGE_TEXT and mark not in text
