# ruff: noqa: F811
import gzip
import random
import tracemalloc
import zlib
from contextlib import suppress

import brotli
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlctl.rules.outcomes import Reason
from crawlctl.web.http.decompress import MAX_MEMBERS, Ending, decompress
from crawlctl.web.http.errors import HeadTooLarge, NotHttp
from crawlctl.web.http.transport.head_reader import HeadReader
from tests.support.fetching import failure_of, get  # noqa: F401
from tests.support.fixtures import make_site, site  # noqa: F401
from tests.support.site import Reply

PAGE = random.Random(0).randbytes(100_000).hex().encode()
PACKED = {
    "gzip": gzip.compress(PAGE),
    "deflate": zlib.compress(PAGE),
    "br": brotli.compress(PAGE, quality=1),
    "zstd": zstandard.compress(PAGE),
}


def flushed_but_not_ended():
    packer = zlib.compressobj(wbits=31)
    return packer.compress(PAGE) + packer.flush(zlib.Z_SYNC_FLUSH)


AS_SENT = {label: (label, body) for label, body in PACKED.items()} | {
    "x-gzip": ("X-GZip", PACKED["gzip"]),
    "members": ("gzip", gzip.compress(PAGE[:9]) + gzip.compress(PAGE[9:])),
    "gzip and rubbish": ("gzip", PACKED["gzip"] + b"\n<!-- cached -->"),
    "no checksum": ("gzip", PACKED["gzip"][:-8]),
    "half a checksum": ("deflate", PACKED["deflate"][:-2]),
    "never ended": ("gzip", flushed_but_not_ended()),
    "raw deflate": ("deflate", zlib.compress(PAGE, wbits=-15)),
    "gzip called deflate": ("deflate", PACKED["gzip"]),
    "frames": ("zstd", zstandard.compress(PAGE[:9]) + zstandard.compress(PAGE[9:])),
    "zstd and rubbish": ("zstd", PACKED["zstd"] + b"\n"),
    "br and rubbish": ("br", PACKED["br"] + b"\n<!-- cached -->"),
    "stacked": ("gzip, identity,br", brotli.compress(PACKED["gzip"], quality=1)),
    "unknown": ("utf-8", PAGE),
}


def encoded(site, label, body):
    return site.route("/", Reply(body=body, headers={"Content-Encoding": label}))


@pytest.mark.parametrize("name", AS_SENT)
async def test_bodies_are_decoded_as_servers_send_them(get, site, name):
    assert (await get(encoded(site, *AS_SENT[name]), max_bytes=len(PAGE))).body == PAGE


@pytest.mark.parametrize("label", PACKED)
async def test_each_way_to_go_wrong_has_its_reason(get, site, label):
    for body, max_bytes, reason in [
        (b"\xff<html>not packed at all</html>", 1000, Reason.BAD_ENCODING),
        (PACKED[label][:50_000], len(PAGE), Reason.INCOMPLETE_BODY),
        (PACKED[label], len(PAGE) - 1, Reason.BODY_TOO_LARGE),
    ]:
        error = await failure_of(get(encoded(site, label, body), max_bytes=max_bytes))
        assert error.reason is reason
    assert (await get(encoded(site, label, b""))).body == b""


@pytest.mark.parametrize("label", PACKED)
@pytest.mark.parametrize("size", [1000, 150_000])
async def test_a_cut_counts_decoded_bytes(get, site, label, size):
    response = await get(encoded(site, label, PACKED[label]), max_bytes=size, overflow="cut")
    assert response.body == PAGE[:size]


@pytest.mark.parametrize("page", [b"", b"hi", PAGE, PAGE[:5000] * 200], ids=len)
@pytest.mark.parametrize("rubbish", [b"\n", b"x" * 10_000], ids=len)
def test_bytes_after_a_brotli_stream_change_nothing(page, rubbish):
    packed = brotli.compress(page, quality=4)
    assert decompress(packed + rubbish, ["br"], len(page)) == (page, Ending.WHOLE)


def bomb(label):
    """Some 100 MB of zeros."""
    if label == "br":
        packer = brotli.Compressor(quality=2)
        return b"".join([packer.process(bytes(10**6)) for _ in range(100)]) + packer.finish()
    packer = (
        zlib.compressobj(1, wbits=31)
        if label == "gzip"
        else zstandard.ZstdCompressor().compressobj()
    )
    return b"".join([packer.compress(bytes(10**6)) for _ in range(100)]) + packer.flush()


@pytest.mark.parametrize("label", ["gzip", "br", "zstd"])
def test_a_bomb_costs_little_memory(label):
    data = gzip.compress(bomb(label))
    tracemalloc.start()
    try:
        body, ending = decompress(data, [label, "gzip"], 1_000_000)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (body, ending) == (bytes(1_000_000), Ending.OVER_LIMIT)
    assert peak < 8_000_000


def test_members_and_layers_are_bounded():
    assert decompress(gzip.compress(b"") * (MAX_MEMBERS + 1), ["gzip"], 9)[1] is Ending.CORRUPT
    data = b"x"
    for _ in range(5):
        data = gzip.compress(data)
    assert decompress(data, ["gzip"] * 5, 1000)[1] is Ending.CORRUPT


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(list(PACKED)), st.integers(0, 300), st.binary(max_size=8))
def test_damaged_data_never_raises_or_passes_the_limit(label, place, noise):
    data = PACKED[label][:place] + noise + PACKED[label][place:]
    assert len(decompress(data, [label], 500)[0]) <= 500


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"\r\n", b"\n", b":", b" "]) | st.binary(max_size=4)))
def test_a_head_reads_the_same_however_it_is_split(parts):
    def read(pieces):
        reader = HeadReader()
        with suppress(NotHttp, HeadTooLarge):
            return next(whole[0] for piece in pieces if (whole := reader.feed(piece)))

    pieces = [b"HTTP/1.1 200 ", *parts, b"\r\n\r", b"\n"]
    head = read(pieces)
    assert head == read([b"".join(pieces)])
    assert b"\0" not in "".join([head.phrase, *map("".join, head.headers)]).encode()
