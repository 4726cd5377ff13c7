"""Sitemaps, sitemap indexes, text lists, RSS and Atom, read a piece at a time.

Many real sitemaps are not well-formed XML, so they are scanned for the few tags that matter.
No DTD is read, and so no entity that one declares is ever expanded or fetched.
"""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from crawlctl.reading.encoding import codec_for, marked_encoding, own_encoding
from crawlctl.reading.links import Link, LinkKind
from crawlctl.reading.markup import attributes, decode_references
from crawlctl.rules.errors import PermanentFailure
from crawlctl.rules.outcomes import Reason

MAX_SITEMAP_URLS = 50_000
MAX_SITEMAP_BYTES = 50 * 1024 * 1024
MAX_SITEMAP_TAGS = 2_000_000
# The longest tag with its text, comment or line.
MAX_SITEMAP_TOKEN = 4 * 1024 * 1024
CHUNK_BYTES = 512 * 1024

_COMMENT = r"<!--.*?(?:-->|\Z)"
_CDATA = r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_ROOT = re.compile(
    rf"(?>[^<]++|{_COMMENT}|<[?!][^<>]*+)*+<(\w+:)?(urlset|sitemapindex|rss|rdf|feed)[\s>/]",
    re.IGNORECASE | re.DOTALL,
)
_TOKEN = re.compile(
    rf"{_COMMENT}|{_CDATA}"
    r"|<(/?)(\w++:|)(url|sitemap|loc|item|entry|link|guid|image|video|source)(?=[\s/>])([^<>]*+)>"
    rf"((?>[^<]++|{_CDATA}|{_COMMENT})*+)",
    re.ASCII | re.IGNORECASE | re.DOTALL,
)
_TEXT_PART = re.compile(
    rf"{_COMMENT}|<!\[CDATA\[(.*?)(?:\]\]>|\Z)|(&(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)",
    re.DOTALL,
)
_URL_LINE = re.compile(r"^[ \t]*+(https?://[^\n]++)", re.IGNORECASE | re.MULTILINE)
_LIST_START = re.compile(r"(?>\s++|#[^\n]*+)*+https?://", re.IGNORECASE)


def read_sitemap(body: bytes) -> list[Link] | None:
    """A sitemap's URLs, to one more than the limit, or None if the body is no sitemap."""
    chunks = _text(_bytes(body))
    first = next(chunks, "")
    if _LIST_START.match(first):
        links = _listed(chain([first], chunks))
    elif root := _ROOT.match(first):
        tags = _tags(chain([first], chunks), prefix=root[1] or "")
        is_feed = root[2].lower() in ("rss", "rdf", "feed")
        links = _feed_entries(tags) if is_feed else _locations(tags, root[2].lower())
    else:
        return None
    return list(islice((link for link in links if link.href), MAX_SITEMAP_URLS + 1))


def _bytes(body: bytes) -> Iterator[bytes]:
    source = io.BytesIO(body)
    stream = gzip.GzipFile(fileobj=source) if body.startswith(b"\x1f\x8b") else source
    chunk, size = bytearray(), 0
    while piece := _read(stream):
        size += len(piece)
        if size > MAX_SITEMAP_BYTES:
            raise _too_large(f"is over the protocol's {MAX_SITEMAP_BYTES // 2**20} MiB")
        chunk += piece
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _read(stream: io.BufferedIOBase) -> bytes:
    try:
        return stream.read1(CHUNK_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        if str(error).startswith("Not a gzipped file"):
            return b""  # Stray bytes after the end, such as a script's last line break.
        raise PermanentFailure(Reason.BAD_ENCODING, "the sitemap's gzip data is damaged") from error


def _text(chunks: Iterator[bytes]) -> Iterator[str]:
    first = next(chunks)
    codec = codec_for(marked_encoding(first) or own_encoding(first) or "utf-8")
    decoder = codec.incrementaldecoder("replace")
    for chunk in chain([first], chunks):
        try:
            text = decoder.decode(chunk)
        except UnicodeError as error:  # Decoders that keep state can refuse despite "replace".
            raise PermanentFailure(Reason.UNREADABLE, "the sitemap's text is damaged") from error
        yield text.removeprefix("\ufeff").replace("\0", "\ufffd").replace("\r", "\n")


def _listed(chunks: Iterable[str]) -> Iterator[Link]:
    rest = ""
    for chunk in chain(chunks, ["\n"]):
        lines, _, rest = (rest + chunk).rpartition("\n")
        _check_token(rest)
        for line in _URL_LINE.finditer(lines):
            yield Link(line[1].strip(), "", "", LinkKind.PAGE)


def _tags(chunks: Iterable[str], prefix: str) -> Iterator[tuple[str, str, str]]:
    """Name, attributes and following text of the tags that are not an extension's."""
    rest, count = "", 0
    for chunk in chain(chunks, [None]):
        text, done = rest + (chunk or ""), 0
        # A token that ends this near the end of a chunk may go on in the next.
        safe_end = len(text) if chunk is None else len(text) - len("<![CDATA[")
        for token in _TOKEN.finditer(text):
            if token.end() > safe_end:
                rest = text[token.start() :]
                break
            done = token.end()
            count += 1
            if count > MAX_SITEMAP_TAGS:
                raise _too_large(f"has more than {MAX_SITEMAP_TAGS:,} tags")
            slash, own_prefix, name, source, content = token.groups()
            if name and own_prefix in ("", prefix) and (name == "link" or source[-1:] != "/"):
                yield slash + name.lower(), source, content
        else:
            opening = text.rfind("<", done)
            rest = text[opening:] if opening >= 0 and text.find(">", opening) < 0 else ""
        _check_token(rest)


def _locations(tags: Iterable[tuple[str, str, str]], root: str) -> Iterator[Link]:
    kind = LinkKind.SITEMAP if root == "sitemapindex" else LinkKind.PAGE
    in_media = False
    for name, _, content in tags:
        if name == "loc" and not in_media:
            yield Link(_plain(content), "", "", kind)
        elif name in ("url", "sitemap") and not in_media and _is_url(url := _plain(content)):
            yield Link(url, "", "", kind)  # Some leave out the <loc>.
        elif name in ("image", "video", "/image", "/video"):
            in_media = name[0] != "/"


def _feed_entries(tags: Iterable[tuple[str, str, str]]) -> Iterator[Link]:
    in_entry = linked = False
    guid = ""
    for name, source, content in tags:
        if name in ("item", "entry"):
            in_entry, linked, guid = True, False, ""
        elif name in ("source", "/source"):  # It describes the feed that an entry was taken from.
            in_entry = name == "/source"
        elif name in ("/item", "/entry"):
            in_entry = False
            if not linked and _is_url(guid):
                yield Link(guid, "", "", LinkKind.PAGE)
        elif name == "guid":
            guid = _plain(content)
        elif name == "link" and in_entry:
            found = attributes(source)
            href = found.get("href") or _plain(content)
            if href and found.get("rel", "alternate") == "alternate":
                linked = True
                yield Link(href, "", "", LinkKind.PAGE)


def _plain(content: str) -> str:
    """XML text as it is meant. A bare `&` stays as it is."""
    if "&" in content or "<" in content:
        content = _TEXT_PART.sub(lambda part: part[1] or decode_references(part[2] or ""), content)
    return content.strip()


def _is_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))


def _check_token(unfinished: str) -> None:
    if len(unfinished) > MAX_SITEMAP_TOKEN:
        raise _too_large(f"has a tag, comment or line of over {MAX_SITEMAP_TOKEN // 2**20} MiB")


def _too_large(problem: str) -> PermanentFailure:
    return PermanentFailure(Reason.BODY_TOO_LARGE, f"the sitemap {problem}")
