import gettext
from pathlib import Path

import pytest

from crawlctl.reading.content.source import Source
from crawlctl.reading.metadata import exported_headers, source_ai_use, source_metadata
from crawlctl.reading.metadata.dates import in_iso
from crawlctl.reading.metadata.language import text_language

URL = "http://site.test/"
POLICY = Path("/usr/share/doc/debian-policy/policy.pdf.gz")
PROSE = {
    "de": "Am Abend gingen wir noch einmal zum Fluss hinunter, weil das Wetter so schön war.",
    "es": "Por la tarde bajamos otra vez al río, porque hacía muy buen tiempo y no llovía.",
    "ru": "Вечером мы ещё раз спустились к реке, потому что погода была очень хорошей.",
    "ja": "天気がとても良かったので、夕方にもう一度川まで歩いて行きました。",
    "hi": "शाम को हम फिर से नदी के किनारे गए, क्योंकि मौसम बहुत अच्छा था।",
}


def page(html):
    return Source(html.encode(), "utf-8", True)


def signals(html="", headers=(), user_agent="crawlctl/1"):
    return source_ai_use(page(html), headers, user_agent)["signals"]


@pytest.mark.parametrize("language", PROSE)
def test_a_language_is_detected_from_the_prose_alone(language):
    english = "All of these words belong to the theme of the site, and not to the page. " * 5
    html = f"<nav>{english}</nav><pre>{english}</pre><p>{PROSE[language]}<script>{english}"
    assert source_metadata(page(html), URL, [])["language"] == language


@pytest.mark.parametrize("text", ["", "Hello, world", "12 345.6 | " * 50, "\ud800\0" * 100])
def test_too_little_text_has_no_language(text):
    assert text_language(text) is None


@pytest.mark.parametrize("language", ["cs", "da", "fi", "fr", "it", "pl", "tr", "uk", "vi"])
def test_the_language_of_real_translations(language):
    if not (path := gettext.find("coreutils", "/usr/share/locale", [language])):
        pytest.skip("coreutils' translations are not installed")
    with open(path, "rb") as file:
        messages = gettext.GNUTranslations(file)._catalog.values()
    assert text_language("\n".join(messages)) == language


def test_plain_text_has_the_same_keys_as_a_page_and_data_has_no_language():
    source = Source(PROSE["de"].encode("cp1252"), "windows-1252", False)
    text, data = (
        source_metadata(source, URL, [("content-type", label)])
        for label in ("text/plain; charset=cp1252", "application/json")
    )
    assert (text["language"], data["language"]) == ("de", None)
    assert list(text) == list(source_metadata(page(""), URL, []))


def test_a_damaged_document_still_has_what_its_headers_say():
    headers = [("last-modified", "Wed, 21 Oct 2015 07:28:00 GMT"), ("tdm-reservation", "1")]
    found = source_metadata(Source(b"%PDF-1.4 cut", "utf-8", False, "pdf"), URL, headers)
    assert (found["language"], found["modified"]) == (None, "2015-10-21T07:28:00+00:00")
    assert found["ai_use"]["ai-train"] is False


@pytest.mark.skipif(not POLICY.exists(), reason="debian-policy is not installed")
def test_a_real_document():
    found = source_metadata(Source(POLICY.read_bytes(), "utf-8", False, "pdf"), URL, [])
    assert found["language"].startswith("en")


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        ("2020-03-04T05:06:07.000Z", "2020-03-04T05:06:07.000Z"),
        ("2020-03", "2020-03"),
        ("2020-03-04 05:06:07 -0600", "2020-03-04T05:06:07-06:00"),
        ("2020-03-04 05:06:07 +0000 UTC", "2020-03-04T05:06:07+00:00"),
        ("Wed, 04 Mar 2020 05:06:07 GMT", "2020-03-04T05:06:07+00:00"),
        *((each, "2020-03-04") for each in ("2020/3/4", "20200304", "4.3.2020", "2020年3月4日")),
        *((each, "2020-03-04") for each in ("March 4th, 2020", "4 Mar. 2020", "2020 Mar 4")),
        *((each, each) for each in ("03/04/2020", "Spring 2020", "2020/13/45")),
    ],
)
def test_dates_become_iso_8601_where_that_is_safe(written, iso):
    assert in_iso(written) == iso
    html = f'<meta name=date content="{written}">'
    assert source_metadata(page(html), URL, [])["published"] == iso


def test_headers_are_joined_and_hold_no_secret():
    secret = ["Set-Cookie", "set-cookie2", "X-CSRF-Token", "x-api-key", "x-auth", "x-session-id"]
    headers = [("Vary", "A"), ("vary", "B"), ("x-author", "Ann"), ("keep-alive", "5")]
    found = exported_headers(headers + [(name, "hush") for name in secret])
    assert found == {"vary": "A, B", "x-author": "Ann", "keep-alive": "5"}


@pytest.mark.parametrize(
    ("html", "headers", "names"),
    [
        ("<meta name=ROBOTS content='index, NoAI'>", [], ["noai"]),
        ("<p></html><meta name=crawlctl content=noai>", [], ["noai"]),
        ("<meta name=robots content=noimageai><meta name=gptbot content=noai>", [], []),
        ("<!-- <meta name=robots content=noai> --><p>noai", [], []),
        ("", [("x-robots-tag", "max-image-preview: none, otherbot: noai")], []),
        ("", [("x-robots-tag", "crawlctl: noai, noindex")], ["noai", "noindex"]),
        ("", [("x-robots-tag", "noimageai"), ("content-type", "image/png")], ["noai"]),
        (
            "",
            [("content-signal", "search=no"), ("content-usage", "train-ai=n")],
            ["content-signal", "content-usage"],
        ),
    ],
)
def test_the_signals_of_one_response(html, headers, names):
    assert list(signals(html, headers)) == names


@pytest.mark.parametrize(("tag", "allowed"), [("0", True), (" 1 ", False), ("junk", False)])
def test_the_tdm_tag_supersedes_the_header(tag, allowed):
    found = signals(f"<meta name=tdm-reservation content='{tag}'>", [("tdm-reservation", "1")])
    assert found == {"tdm-reservation": {"ai-input": allowed, "ai-train": allowed}}
