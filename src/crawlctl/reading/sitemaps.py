"""Sitemaps, sitemap indexes, text lists, RSS and Atom, read a piece at a time."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from crawlctl.reading.encoding import codec_for, marked_encoding, own_encoding
from crawlctl.reading.links import Link, LinkKind
from crawlctl.reading.loose_xml import Tag, TagReader
from crawlctl.rules.errors import PermanentFailure
from crawlctl.rules.outcomes import Reason

MAX_SITEMAP_URLS = 50_000
MAX_SITEMAP_BYTES = 50 * 1024 * 1024
MAX_SITEMAP_TAGS = 4_000_000
# The longest tag with its text, comment or line.
MAX_SITEMAP_TOKEN = 4 * 1024 * 1024
CHUNK_BYTES = 512 * 1024

# The root element, with its prefix and name as groups, after any text, comments, XML declaration
# and DOCTYPE. Any other element before it means that this is no sitemap.
_ROOT = re.compile(
    r"(?>[^<]++|<!--.*?(?:-->|\Z)|<[?!][^<>]*+)*+<(\w+:)?(urlset|sitemapindex|rss|rdf|feed)[\s>/]",
    re.IGNORECASE | re.DOTALL,
)
# A text list begins with a URL, after any blank lines and `#` comments.
_LIST_START = re.compile(r"(?>\s++|#[^\n]*+)*+https?://", re.IGNORECASE)
_URL_LINE = re.compile(r"^[ \t]*+(https?://[^\n]++)", re.IGNORECASE | re.MULTILINE)


def read_sitemap(body: bytes) -> list[Link] | None:
    """A sitemap's URLs, to one more than the limit, or None if the body is no sitemap."""
    chunks = _text(_bytes(body))
    first = next(chunks, "")
    if _LIST_START.match(first):
        links = _listed(chain([first], chunks))
    elif root := _ROOT.match(first):
        tags = _tags(chain([first], chunks), prefix=(root[1] or "").lower())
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


def _tags(chunks: Iterable[str], prefix: str) -> Iterator[Tag]:
    """The tags, less the root's prefix. Those of extensions, such as `image:loc`, keep theirs."""
    reader, count = TagReader(), 0
    for chunk in chain(chunks, [None]):
        count += (chunk or "").count("<")
        if count > MAX_SITEMAP_TAGS:
            raise _too_large(f"has more than {MAX_SITEMAP_TAGS:,} tags")
        for tag in reader.close() if chunk is None else reader.feed(chunk):
            if prefix and tag.name.lstrip("/").startswith(prefix):
                tag.name = tag.name.replace(prefix, "", 1)
            if not tag.is_empty or tag.name == "link":
                yield tag
        _check_token(reader.unread)


def _locations(tags: Iterable[Tag], root: str) -> Iterator[Link]:
    kind = LinkKind.SITEMAP if root == "sitemapindex" else LinkKind.PAGE
    in_media = False
    for tag in tags:
        name = tag.name
        if name == "loc" and not in_media:
            yield Link(tag.text.strip(), "", "", kind)
        elif name in ("url", "sitemap") and not in_media and _is_url(url := tag.text.strip()):
            yield Link(url, "", "", kind)  # Some leave out the <loc>.
        elif name in ("image", "video", "/image", "/video"):
            in_media = name[0] != "/"


def _feed_entries(tags: Iterable[Tag]) -> Iterator[Link]:
    in_entry = linked = False
    guid = ""
    for tag in tags:
        name = tag.name
        if name in ("item", "entry"):
            in_entry, linked, guid = True, False, ""
        elif name in ("source", "/source"):  # It describes the feed that an entry was taken from.
            in_entry = name == "/source"
        elif name in ("/item", "/entry"):
            in_entry = False
            if not linked and _is_url(guid):
                yield Link(guid, "", "", LinkKind.PAGE)
        elif name == "guid":
            guid = tag.text.strip()
        elif name == "link" and in_entry:
            href = tag.attributes.get("href") or tag.text.strip()
            if href and tag.attributes.get("rel", "alternate") == "alternate":
                linked = True
                yield Link(href, "", "", LinkKind.PAGE)


def _is_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))


def _check_token(unfinished: str) -> None:
    if len(unfinished) > MAX_SITEMAP_TOKEN:
        raise _too_large(f"has a tag, comment or line of over {MAX_SITEMAP_TOKEN // 2**20} MiB")


def _too_large(problem: str) -> PermanentFailure:
    return PermanentFailure(Reason.BODY_TOO_LARGE, f"the sitemap {problem}")
