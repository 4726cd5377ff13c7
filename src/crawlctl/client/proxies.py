"""--proxy env. The client's variables count: a worker may be elsewhere, or older than the shell."""

import os

from crawlctl.rules.access.no_proxy import NoProxy
from crawlctl.rules.access.proxies import ENV, Proxies, from_variables, normal_proxy
from crawlctl.rules.errors import UsageError


def resolved(proxies: Proxies) -> Proxies:
    """With what the environment says now in place of `env`. Any other value stays as it is."""
    if proxies != ENV:
        return proxies
    variables = {
        f"{scheme}_proxy": _proxy_in(name)
        for scheme in ("http", "https")
        if (name := _variable_for(scheme))
    }
    if not variables:
        raise UsageError(
            "--proxy env finds none of HTTPS_PROXY, HTTP_PROXY and ALL_PROXY; "
            "export one, or give the proxy's URL."
        )
    try:
        return from_variables(variables | {"no_proxy": _no_proxy()})
    except ValueError as problem:
        raise UsageError(f"--proxy env {problem}.") from None


def unused_variable(url: str) -> str | None:
    """The name of the variable that would give a normal URL, or an origin, its proxy."""
    name = _variable_for(url.partition(":")[0])
    return None if name is None or NoProxy(_no_proxy()).covers(url) else name


def _proxy_in(name: str) -> str:
    try:
        return normal_proxy(os.environ[name])
    except ValueError as problem:
        raise UsageError(f"{name}, which --proxy env reads, {problem}.") from None


def _variable_for(scheme: str) -> str | None:
    return _name_set(f"{scheme}_proxy") or _name_set("all_proxy")


def _no_proxy() -> str:
    return os.environ[name] if (name := _name_set("no_proxy")) else ""


def _name_set(lower: str) -> str | None:
    """As for curl, lower case comes first. urllib's `getproxies` would not tell which it took."""
    return next((name for name in (lower, lower.upper()) if os.environ.get(name, "").strip()), None)
