"""What a page tells its scripts of where their files are: its base URL and its import maps."""

from collections.abc import Iterable, Iterator
from typing import Any, TypedDict

import orjson

from crawlctl.reading.assets.javascript import MAX_URL, Lookup, Reference
from crawlctl.rules.urls import resolve

MAX_MAP_CHARACTERS = 500_000  # of a page's maps, once their URLs are resolved
EVERYWHERE = ""  # the scope of a map's `imports`


class ScriptContext(TypedDict):
    base: str
    # By the start of the importing script's URL, and then by specifier. All URLs are resolved.
    scopes: dict[str, dict[str, str]]


def script_context(base: str, import_maps: Iterable[str]) -> ScriptContext:
    """Of two entries for one specifier the first counts, as in a browser."""
    scopes: dict[str, dict[str, str]] = {}
    room = MAX_MAP_CHARACTERS
    for scope, specifier, target in _entries(import_maps):
        prefix = scope and resolve(scope, base)
        name, url = _as_url(specifier, base) or specifier, _as_url(target, base)
        if (room := room - len(prefix or "") - len(name) - len(url or base)) < 0:
            break
        if prefix is not None and url:
            scopes.setdefault(prefix, {}).setdefault(name, url)
    return ScriptContext(base=base, scopes=scopes)


def mapped_modules(context: ScriptContext) -> Iterator[str]:
    """A script may import any of them by a name that it computes."""
    for entries in context["scopes"].values():
        yield from (url for url in entries.values() if not url.endswith("/"))


class ScriptResolver:
    """Makes URLs of what one script names."""

    def __init__(self, script_url: str, context: ScriptContext) -> None:
        self._url = script_url
        self._base = context["base"]
        # The entries of a narrower scope replace those of a wider one.
        self._entries = {
            name: url
            for scope, entries in sorted(context["scopes"].items())
            if script_url.startswith(scope)
            for name, url in entries.items()
        }
        self._prefix_lengths = sorted({len(n) for n in self._entries if n.endswith("/")})[::-1]

    def href_of(self, reference: Reference) -> str | None:
        """It may be relative to the script. None for a bare specifier that no map has."""
        name, lookup = reference
        if lookup is Lookup.SCRIPT:
            return name
        if lookup is Lookup.PAGE:
            return resolve(name, self._base)
        if not self._entries:
            return name if _is_url(name) else None
        url = _as_url(name, self._url)
        name = url or name
        if name in self._entries:
            return self._entries[name]
        for length in self._prefix_lengths:
            if name[length - 1 : length] == "/" and (folder := self._entries.get(name[:length])):
                return folder + name[length:]
        return url


def _is_url(specifier: str) -> bool:
    return specifier.startswith(("/", "./", "../", "http://", "https://"))


def _as_url(specifier: str, base: str) -> str | None:
    return resolve(specifier, base) if _is_url(specifier) else None


def _entries(import_maps: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    for source in import_maps:
        found = json_object(source)
        scopes = {EVERYWHERE: found.get("imports")} | _object(found.get("scopes"))
        for scope, entries in scopes.items():
            for specifier, target in _object(entries).items():
                if all(map(_is_name, (scope, specifier, target))):
                    yield scope, specifier, target


def _is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) <= MAX_URL and value.isprintable()


def json_object(source: str) -> dict[str, Any]:
    """Empty for anything else."""
    try:
        return _object(orjson.loads(source))
    except orjson.JSONDecodeError:
        return {}


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
