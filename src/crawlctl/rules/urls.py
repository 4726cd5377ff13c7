"""URLs as browsers resolve them, and the rules that say when two are the same page."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from string import ascii_letters, digits
from urllib.parse import quote

import ada_url
import webencodings

from crawlctl.rules.errors import UsageError
from crawlctl.rules.pattern_index import PatternIndex

# Names that only tell an analytics service where a visitor came from. Any letter case.
TRACKING_PARAMS = (
    "utm_*", "gclid", "gclsrc", "gad_source", "gad_campaignid", "dclid", "gbraid", "wbraid",
    "srsltid", "_ga", "_gl", "fbclid", "igshid", "msclkid", "twclid", "ttclid", "yclid",
    "li_fat_id", "mc_cid", "mc_eid", "mkt_tok", "_hsenc", "_hsmi", "__hstc", "__hssc", "__hsfp",
    "pk_campaign", "pk_kwd", "mtm_*",
)  # fmt: skip

_SESSION_PARAM = re.compile(
    r"(?:phpsessid|jsessionid|aspsessionid[a-z]*|oscsid|zenid|cftoken|(?-i:CFID))="
    # These names also stand for a story, a shop or a conference session, so the value must be a
    # long mix of letters and digits. A slug or a UUID has hyphens, and is kept.
    r"|(?:sid|sessid|session_?id)=(?=[a-z]*[0-9])(?=[0-9]*[a-z])[a-z0-9]{26,}\Z",
    re.IGNORECASE | re.ASCII,
)
_SESSION_PATH_PARAM = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*", re.IGNORECASE | re.ASCII)
_SESSION_SEGMENT = re.compile(
    r"/\((?:[A-Z]\([\w-]+\)){0,25}S\([a-z0-9]{24}\)(?:[A-Z]\([\w-]+\)){0,25}\)(?=/)"
)

# They stand for an app's first page, which is also the one that it shows without a route.
EMPTY_ROUTES = frozenset(("#/", "#!", "#!/"))

_UNRESERVED = frozenset(ascii_letters + digits + "-._~")
_UNRESERVED_ESCAPE = re.compile(r"%(?:2[DdEe]|3[0-9]|[46][1-9A-Fa-f]|[57][0-9Aa]|5[Ff]|7[Ee])")
_LOWERCASE_ESCAPES = re.compile(r"%(?:[a-f][0-9A-Fa-f]|[0-9A-F][a-f])(?:%[0-9A-Fa-f]{2})*+")
_PUNCTUATION = re.compile(r"[^\w.~\x80-\U0010ffff-]", re.ASCII)
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_TYPED_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):(?![0-9]+(?:[/?#]|\Z))", re.IGNORECASE)
_TYPED_LOGIN = re.compile(r"[^/?#@]*@")
_SCHEMES_WITH_AT = ("mailto", "sip", "xmpp")


def resolve(href: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """The URL that a browser makes of `href` on a page in `encoding`, if it is http(s)."""
    if not href.isascii():
        href = _SURROGATE.sub("\ufffd", href)
        if encoding != "utf-8":
            href = _encode_query(href, encoding)
    try:
        url = ada_url.normalize_url(href) if base is None else ada_url.join_url(base, href)
    except ValueError:
        return None
    return url if url.startswith(("https://", "http://")) else None


def _encode_query(href: str, encoding: str) -> str:
    """Escape the query in the page's encoding. The URL parser itself knows only UTF-8."""
    sent, hash_mark, fragment = href.partition("#")
    path, question_mark, query = sent.partition("?")
    known = webencodings.lookup(encoding)
    if known is None or known.name.startswith(("utf", "replacement")):
        return href
    query = _NON_ASCII.sub(lambda run: _escape(run[0], known), query)
    return path + question_mark + query + hash_mark + fragment


def _escape(text: str, encoding: webencodings.Encoding) -> str:
    try:
        encoded = encoding.codec_info.encode(text)[0]
    except UnicodeEncodeError:
        if len(text) == 1:
            return f"%26%23{ord(text)}%3B"
        return "".join(_escape(character, encoding) for character in text)
    return "".join(chr(byte) if 0x20 < byte < 0x7F else f"%{byte:02X}" for byte in encoded)


def parse_typed(text: str) -> str:
    """Resolve a URL as a person types it. Without a scheme it is https."""
    typed = text.strip()
    if not typed:
        raise UsageError("The URL is empty. Give one such as https://example.com/.")
    problem = f"{_shown(typed)} is not a URL that can be crawled"
    if re.search(r"[\t\r\n]", typed):
        raise UsageError(f"{problem}: it holds a tab or a line break. Give one URL at a time.")
    if re.match(r"https?;?/|https?://https?:?/", typed, re.IGNORECASE):
        raise UsageError(f"{problem}: its start is mistyped. Begin it with http:// or https://.")
    if typed.startswith(("/", ".", "\\")) and not typed.startswith("//"):
        raise UsageError(f"{problem}: it has no host. Write it as https://example.com/path.")
    scheme = _typed_scheme(typed)
    if scheme not in (None, "http", "https"):
        raise UsageError(f"{problem}: its scheme is {scheme}. Begin it with http:// or https://.")
    url = resolve(typed if scheme else f"https://{typed}")
    if url is None or re.search(r"[*,;\"'(){}]", host_of(without_fragment(url))):
        raise UsageError(
            f"{problem}: its host or port is not valid. A host has no spaces, commas, quotes "
            "or wildcards, and a port is a number up to 65535."
        )
    return url


def _typed_scheme(typed: str) -> str | None:
    """What stands before the first colon, unless that is `host:port` or `user:password@`."""
    match = _TYPED_SCHEME.match(typed)
    if match is None:
        return None
    scheme = match[1].lower()
    if scheme in ("http", "https", *_SCHEMES_WITH_AT) or typed.startswith("/", match.end()):
        return scheme
    return None if "." in scheme or _TYPED_LOGIN.match(typed) else scheme


def _shown(typed: str) -> str:
    """Typed text, fit for an error message: short, inert, and without a password."""
    login, at_sign, rest = typed.rpartition("@")
    if at_sign and ":" in login:
        scheme, slashes, _ = login.partition("://")
        typed = f"{scheme + slashes if slashes else ''}***@{rest}"
    return repr(typed if len(typed) <= 100 else typed[:100] + "...")


def origin_of(url: str) -> str:
    """Scheme, host and any port that is not the default, of a resolved URL."""
    return url[: url.index("/", 8)]


def host_of(url: str) -> str:
    """The host of a resolved URL or of an origin. An IPv6 address keeps its brackets."""
    authority = url.split("/", 3)[2]
    return authority if authority.endswith("]") else authority.rsplit(":", 1)[0]


def target_of(url: str) -> str:
    """The path and query of a resolved URL."""
    return url[url.index("/", 8) :].partition("#")[0]


def path_of(url: str) -> str:
    return target_of(url).partition("?")[0]


def userinfo_of(resolved: str) -> str:
    """The `user:password` before the host, still escaped."""
    return resolved.split("/", 3)[2].rpartition("@")[0]


def without_fragment(resolved: str) -> str:
    """The URL as it is sent: no fragment, and no user name or password."""
    url = resolved.partition("#")[0]
    if "@" in url and (at_sign := url.find("@", 0, url.index("/", 8))) >= 0:
        return url[: url.index("//") + 2] + url[at_sign + 1 :]
    return url


def route_of(url: str) -> str:
    """Its fragment with the `#`, if that is a route, such as `#/guide` or `#!guide`.

    A route ends where a place in its page is named, as in `#/guide#install`.
    """
    fragment = url.partition("#")[2]
    if not fragment.startswith(("/", "!")):
        return ""
    return "#" + fragment.partition("#")[0].partition(":~:")[0]


def decode_unreserved(text: str) -> str:
    """Undo the escapes that mean nothing: those of letters, digits and `-._~`."""
    return _UNRESERVED_ESCAPE.sub(lambda escape: chr(int(escape[0][1:], 16)), text)


def uppercase_escapes(text: str) -> str:
    return _LOWERCASE_ESCAPES.sub(lambda run: run[0].upper(), text)


@dataclass(frozen=True)
class Identity:
    """Which spellings of a URL are one page."""

    drop_query: bool = False
    drop_params: tuple[str, ...] = ()  # Besides TRACKING_PARAMS; `*` is a wildcard.
    merge_trailing_slash: bool = False
    keep_session_ids: bool = False
    hash_routes: bool = False

    def normalize(self, resolved: str) -> str:
        """The normal form of a resolved URL, which is requested less any route. Idempotent."""
        if self.hash_routes and (route := route_of(resolved)):
            return self.normalize(resolved.partition("#")[0]) + self._normal_route(route)
        url, question_mark, query = without_fragment(resolved).partition("?")
        # Next to a stray `%`, decoding could spell a new escape: `%%341` would become `%41`.
        if "%" in url and not _STRAY_PERCENT.search(url):
            url = decode_unreserved(url)
        if not self.keep_session_ids and (";" in url or "(" in url):
            url = self._without_path_session(url)
        return url + self._kept_query(query) if question_mark else url

    def key(self, normal: str) -> bytes:
        """A 16-byte hash that is equal for normal URLs that are one page."""
        if "%" in normal:
            normal = uppercase_escapes(normal)
        if "#" in normal:
            url, _, fragment = normal.partition("#")
            route = f"#{fragment}"
            normal = self._merged(url) + ("" if route in EMPTY_ROUTES else self._merged(route))
        elif self.merge_trailing_slash:
            normal = self._merged(normal)
        return blake2b(normal.encode(), digest_size=16).digest()

    def _merged(self, url_or_route: str) -> str:
        if not self.merge_trailing_slash:
            return url_or_route
        path, question_mark, query = url_or_route.partition("?")
        return path.removesuffix("/") + question_mark + query

    def _normal_route(self, route: str) -> str:
        path, _, query = route.partition("?")
        if "%" in path and not _STRAY_PERCENT.search(path):
            path = decode_unreserved(path)
        return route_of(path + self._kept_query(query))  # decoding may have spelt `:~:`

    def _kept_query(self, query: str) -> str:
        """With its `?`, or empty."""
        params = () if self.drop_query else query.split("&")
        kept = [param for param in params if not self._drops(param)]
        return f"?{'&'.join(kept)}" if any(kept) else ""

    def _without_path_session(self, url: str) -> str:
        path = target_of(url)
        bare = _SESSION_SEGMENT.sub("", _SESSION_PATH_PARAM.sub("", path))
        if bare == path:
            return url
        # `/..;jsessionid=1` leaves a dot segment, and `%;jsessionid=1` may leave no stray `%`.
        return self.normalize(resolve(origin_of(url) + bare) or url[: -len(path)] + "/")

    def _drops(self, param: str) -> bool:
        name = param.partition("=")[0]
        if self._tracking.fullmatch(name) or (self.drop_params and self._dropped.has(name)):
            return True
        return not self.keep_session_ids and _SESSION_PARAM.match(param) is not None

    @cached_property
    def _tracking(self) -> re.Pattern[str]:
        return _any_name(*TRACKING_PARAMS)

    @cached_property
    def _dropped(self) -> "_ParamNames":
        return _param_names(self.drop_params)


class _ParamNames:
    """The names of --drop-param, of which there may be thousands."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names
        # To the index, punctuation is a wildcard, since a URL may escape it or not.
        self._index = PatternIndex([quote(_PUNCTUATION.sub("*", n), "*").lower() for n in names])
        self._patterns: dict[int, re.Pattern[str]] = {}  # compiled when first needed

    def has(self, name: str) -> bool:
        for number in self._index.candidates(name.lower()):
            if number not in self._patterns:
                self._patterns[number] = _any_name(self._names[number])
            if self._patterns[number].fullmatch(name):
                return True
        return False


_param_names = lru_cache(maxsize=64)(_ParamNames)


def _any_name(*names: str) -> re.Pattern[str]:
    return re.compile("|".join(map(_name_pattern, names)), re.IGNORECASE)


def _name_pattern(name: str) -> str:
    """A regular expression for a parameter's name, whether or not the URL escapes it."""
    first, *rest = ("".join(map(_either_spelling, part)) for part in name.split("*"))
    if not rest:
        return first
    # Atomic groups, so that many wildcards cannot backtrack without end.
    return first + "".join(f"(?>.*?{part})" for part in rest[:-1]) + f".*{rest[-1]}"


def _either_spelling(character: str) -> str:
    if character in _UNRESERVED:
        return re.escape(character)
    escaped = "".join(f"%{byte:02X}" for byte in character.encode(errors="replace"))
    return f"(?:{re.escape(character)}|{escaped})"
