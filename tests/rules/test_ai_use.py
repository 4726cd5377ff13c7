import json

import pytest

from crawlctl.rules import robots_signals
from crawlctl.rules.ai_use import ai_use_of, refusing_signals, stated_preferences
from crawlctl.rules.robots import Robots, reading_group
from crawlctl.rules.robots_signals import preferences_at, robots_path_rules, tdmrep_path_rules
from crawlctl.rules.steps import without_pause

SITE = "http://site.test"
RESERVED, FREE = ({"ai-input": allowed, "ai-train": allowed} for allowed in (False, True))


def by_robots(text, path="/"):
    signals = without_pause(reading_group(text, "crawlctl/1")).ai_signals
    return preferences_at(robots_path_rules(signals), SITE + path)


def by_tdmrep(rules, path="/"):
    return preferences_at(tdmrep_path_rules(json.dumps(rules).encode()), SITE + path)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("search=yes, ai-train=no", {"search": True, "ai-train": False}),
        ("Search = YES;AI_Input='no'", {"search": True, "ai-input": False}),
        ("train-ai=n, ai-use=y", {"ai-train": False, "ai-input": True}),
        ("ai-train=no, ai-train=yes", {"ai-train": False}),
        ("ai-train=maybe, research=no, site-search=no, search", {}),
    ],
)
def test_a_statement_is_read_with_its_common_slips(text, said):
    assert stated_preferences(text) == said


def test_a_refusal_outweighs_a_permission_and_is_named():
    ai_use = ai_use_of({"noai": RESERVED, "robots.txt": {"ai-train": True}, "tdmrep.json": {}})
    assert ai_use == {"search": None, **RESERVED} | {
        "signals": {"robots.txt": {"ai-train": True}, "noai": RESERVED}
    }
    assert refusing_signals(ai_use, "ai-train") == ["noai"]


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("User-Agent: *\r\ncontent-signal: ai-train=no # why\r\nAllow: /", False),
        ("User-agent: *\nContent-Usage: train-ai=n", False),
        ("Content-Signal: ai-train=no\nUser-agent: crawlctl\nAllow: /", False),
        ("User-agent: GPTBot\nContent-Signal: ai-train=no\nUser-agent: *\nAllow: /", None),
        ("User-agent: *\nContent-Signal: ai-train=no\nUser-agent: crawlctl\nAllow: /", None),
        ("User-agent: *\n# Content-Signal: ai-train=no", None),
        ("User-agent: crawlctl\nContent-Signal: ai-train=y\nUser-agent: *\nDisallow:", True),
    ],
)
def test_the_signals_of_our_own_group_count(text, allowed):
    assert by_robots(text).get("ai-train") is allowed


def test_a_signal_has_no_say_in_what_may_be_crawled():
    text = "User-agent: *\nContent-Signal: /a search=no\nUser-agent: other\nDisallow: /b"
    robots = Robots(text, "crawlctl")
    assert [bool(robots.denial(SITE + path)) for path in ("/a", "/b")] == [False, True]


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/", False),
        ("/open/a", True),
        ("/open/a.pdf", False),
        ("/open/a.pdf?x", True),
        ("/Open/a", False),
        ("/caf%c3%a9", True),
        ("/tie", False),
    ],
)
def test_the_longest_path_decides_each_use(path, allowed):
    lines = [
        "search=yes, ai-train=no",
        *(f"{path} ai-train=yes" for path in ("/open/", "/café", "/tie")),
        *(f"{path} ai-train=no" for path in ("/open/*.pdf$", "/tie")),
    ]
    text = "User-agent: *" + "".join(f"\nContent-Signal: {line}" for line in lines)
    assert by_robots(text, path) == {"search": True, "ai-train": allowed}


def test_past_the_limit_the_signal_for_the_whole_site_is_kept():
    lines = "".join(f"Content-Signal: /page/{n} search=yes\n" for n in range(5000))
    text = f"User-agent: *\n{lines}Content-Signal: ai-train=no"
    signals = without_pause(reading_group(text, "crawlctl")).ai_signals
    assert len(signals) <= robots_signals.MAX_SIGNAL_CHARACTERS
    assert by_robots(text) == {"ai-train": False}


def test_in_tdmrep_json_the_first_match_decides():
    rules = [
        {"location": "/a/*.html$", "tdm-reservation": "0"},
        {"location": "b/", "tdm-reservation": True},
        {"location": "/a/", "tdm-reservation": 1},
        {"location": "/a/later", "tdm-reservation": 0},
        {"location": "/c", "tdm-reservation": 7},
        "junk",
    ]
    found = [by_tdmrep(rules, path) for path in ("/a/x.html", "/a/later", "/b/", "/c", "/")]
    assert found == [FREE, RESERVED, RESERVED, {}, {}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_tdmrep_json_as_editors_save_it(encoding):
    body = '{"location": "/", "tdm-reservation": 1}\r\n'.encode(encoding)
    assert preferences_at(tdmrep_path_rules(body), f"{SITE}/x") == RESERVED


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (b"<html>", "not JSON"),
        (b"\xff[", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"error": 1}', "no rule"),
        (b" " * 600_000, "larger than"),
        (json.dumps([{"location": "/"}] * 1001).encode(), "more than 1,000"),
    ],
    ids=range(6),
)
def test_what_is_no_tdmrep_json_gets_a_reason(body, fault):
    with pytest.raises(ValueError, match=fault):
        tdmrep_path_rules(body)
