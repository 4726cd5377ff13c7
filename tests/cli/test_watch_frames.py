"""The frames of `status --watch` and their pace, with no crawl behind them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wcwidth import wcswidth

from crawlctl.cli.output import inert
from crawlctl.cli.pace import RateMeter, format_rate
from crawlctl.cli.summary import describe, overview
from crawlctl.cli.watch import frames
from crawlctl.cli.watch.fitting import short_url, wrapped
from crawlctl.cli.watch.frames import last_frame, running_frame
from crawlctl.cli.watch.listing import list_frame
from crawlctl.cli.watch.loops import meter_from
from crawlctl.cli.watch.screen import UNLIMITED, Size
from crawlctl.client.status import Status
from crawlctl.client.watching import Latest
from crawlctl.rules.states import Budget, State
from crawlctl.store.queries.progress import RequestedUrl, SeedProblem

LONG_URL = f"https://example.test/{'folder/' * 30}the-end.html"
FIX = "`crawlctl resume docs --delay D`"
RUNNING = Status(
    name="docs",
    state=State.RUNNING,
    stop_reason=None,
    diagnosis=f"Waiting on politeness: https://example.test is slow; {FIX} changes that.",
    condition="politeness",
    counts={"pending": 1500, "fetched": 40, "skipped": 7},
    reasons={"out_of_scope": 7},
    examples={"out_of_scope": LONG_URL},
    response_classes={},
    pages=40,
    bytes=123_456,
    pending=1500,
    active=2,
    retrying=0,
    retries=0,
    dead_letters=0,
    oldest_pending_seconds=8.0,
    running_seconds=8.0,
    workers=2,
    busiest_origins=[],
    held_origins=[],
    slowest_origins=[],
    seed_problems=[SeedProblem(LONG_URL, "http_error", None, "拒否\x1b[2J\tされました。" * 5)],
    created_at=datetime(2026, 1, 1, tzinfo=UTC),
    finished_at=None,
    web_ui=None,
    options={"spider": None, "each": None, "offsite_assets": False},
)
LATEST = Latest(
    Budget(pending=1500, done=40),
    [
        RequestedUrl(LONG_URL, "fetched", 200, 0.1),
        RequestedUrl("https://example.test/slow", "timeout", 200, 0.3),
        *[RequestedUrl(f"https://example.test/{'頁' * 50}\x07\n", "not_found", 404, 0.5)] * 6,
    ],
)
SIZES = [Size(*size) for size in [(120, 40), (80, 24), (40, 15), (20, 8), (7, 50), (2, 1)]]
HOSTILE = st.text("ab /`:-頁é\u0301\u200b\u202e\x1b\t\r", max_size=120)


def assert_fits(lines, size):
    assert len(lines) <= size.rows
    for line in lines:
        assert 0 <= wcswidth(line) <= size.columns and inert(line) == line, line


def frame(columns, rows):
    return "\n".join(running_frame(RUNNING, LATEST, 5.0, Size(columns, rows)))


@given(HOSTILE, st.integers(2, 60))
def test_any_text_fits_and_wrapping_loses_none_of_it(text, columns):
    lines = wrapped(text, columns)
    assert_fits([*lines, short_url(f"http://{text}", columns)], Size(columns, UNLIMITED))
    assert "".join("".join(lines).split()) == "".join(inert(text).split())


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (50, "https://example.test/docs/manual/install.html"),
        (40, "example.test/docs/manual/install.html"),
        (30, "example.test/…ual/install.html"),
        (16, "…al/install.html"),
    ],
)
def test_a_url_keeps_its_end(columns, expected):
    assert short_url("https://example.test/docs/manual/install.html", columns) == expected


def test_a_row_wraps_under_its_last_column_or_else_below_its_first():
    assert wrapped("  17  on another host (see --allow-host)", 30) == [
        "  17  on another host (see",
        "      --allow-host)",
    ]
    assert wrapped("  crawlctl why docs URL   what became of it", 30) == [
        "  crawlctl why docs URL",
        "      what became of it",
    ]


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_every_frame_fits(size):
    assert_fits(running_frame(RUNNING, LATEST, 5.0, size), size)
    assert_fits(last_frame(RUNNING, size.columns), size._replace(rows=UNLIMITED))
    crawls = [replace(RUNNING, name=f"{'頁' * 40}-{number}") for number in range(30)]
    assert_fits(list_frame(crawls, size), size)
    assert_fits(list_frame([], size), size)


def test_a_small_window_keeps_the_pace_the_fix_and_the_last_urls():
    small = frame(40, 15)
    assert "5.0 pages/s, at least 5 min left." in small and FIX in small
    assert "the-end.html" in small and "timeout  " in small
    assert "Left out" not in small and small.endswith("More: crawlctl status docs")


def test_parts_go_in_the_order_of_their_use(monkeypatch):
    warning = "\n\nWarnings:\n  Many pages are alike."
    monkeypatch.setattr(frames, "describe", lambda status: describe(status) + warning)
    frames_by_height = [frame(200, rows) for rows in range(1, 40)]
    parts = ["pages/s", "Last URLs", "Warnings:", "Left out:", "such as"]
    heights = [sum(part not in text for text in frames_by_height) for part in parts]
    assert heights == sorted(set(heights))
    assert "Workers" in frames_by_height[-1] and "More:" not in frames_by_height[-1]


def test_the_last_frame_is_the_whole_summary():
    ended = replace(RUNNING, state=State.CANCELLED, seed_problems=[], examples={})
    assert " ".join(last_frame(ended, 40)).split() == describe(ended).split()
    example = next(line for line in last_frame(RUNNING, 40) if "such as" in line)
    assert example.endswith("/the-end.html")


def test_a_short_list_keeps_running_crawls_and_then_the_newest():
    crawls = [RUNNING] + [
        replace(RUNNING, name=f"週刊-{day}", state=State.PAUSED, created_at=when)
        for day in range(1, 9)
        for when in [RUNNING.created_at + timedelta(days=day)]
    ]
    assert list_frame(crawls, Size(40, 5)) == [
        "NAME    STATE    FETCHED  PENDING",
        "docs    running       40    1,500",
        "週刊-7  paused        40    1,500",
        "週刊-8  paused        40    1,500",
        "and 6 more",
    ]
    assert list_frame([RUNNING], Size(80, 24)) == overview([RUNNING]).split("\n")


@pytest.mark.parametrize("delay", [0.01, 0.2, 30])
def test_the_first_frame_has_the_pace_of_the_last_urls(delay):
    urls = [RequestedUrl("", "fetched", 200, (number + 0.5) * delay) for number in range(2000)]
    meter = meter_from(Latest(Budget(done=5000), urls), now=0.0)
    meter.add(0.0, 5000)
    assert meter.rate() == pytest.approx(1 / delay, rel=0.2)


def test_the_pace_is_a_recent_one_and_a_slow_one_is_not_zero():
    meter = RateMeter()
    for second in range(200):
        meter.add(second, min(second, 60) * 100 + second // 30)
    assert format_rate(meter.rate()) == "2.2 pages/min"
    meter.add(1000, 6006)
    assert meter.rate() == 0
