"""--proxy: what may be given, and which proxy a URL goes through."""

from crawlctl.rules.errors import UsageError
from crawlctl.rules.urls import parse_typed
from crawlctl.rules.values import Kind

Proxies = str | tuple[str, ...] | None  # a single one is a string


def proxy_for(proxies: Proxies, url: str) -> str | None:
    return proxies[0] if isinstance(proxies, tuple) else proxies


def _parse(value: object) -> Proxies:
    typed = str(value[0] if isinstance(value, list | tuple) else value)
    try:
        return parse_typed(typed if "://" in typed else f"http://{typed}")
    except UsageError:
        raise ValueError("is not an HTTP proxy; write it like http://user:pass@host:3128") from None


PROXIES = Kind("URL|env", _parse, repeats=True)
