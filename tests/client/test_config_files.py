import io
import sys

import pytest

from crawlctl.client.files import config as config_files
from crawlctl.client.files.config import read_config
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions

CLEAN = '# Mine\n\nmax-pages = 5  # few\ninclude = [\n  "/café/*",\n]\n'
SETTINGS = {"max_pages": 5, "include": ["/café/*"]}


@pytest.fixture
def config(tmp_path):
    def config(content, encoding="utf-8"):
        (tmp_path / "crawl.toml").write_bytes(content.encode(encoding))
        return read_config(tmp_path / "crawl.toml")

    return config


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_any_encoding_and_line_end_gives_the_same_settings(config, encoding, line_end):
    assert config(CLEAN.replace("\n", line_end), encoding) == SETTINGS


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read_config("-") == SETTINGS


def test_an_empty_file_sets_nothing(config):
    assert config("") == {}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("# a\r\n\r\ndelay = 2s\r\n", "line 3: .* text in quotes"),
        ("delay = 1\ndelay = 2", "line 2: .* each setting once"),
        ("delay = \u201c2s\u201d", "line 1: .* curly quotes"),
        ("delay =\xa01", "line 1: .* non-breaking"),
        ('ca_cert = "C:\\certs\\ca.pem"', "line 1: .* single quotes"),
        ("sitemaps = True", "line 1: .* true or false"),
        ("```toml\ndelay = 1\n```", "line 1: .* Remove the lines of ```"),
        ('delay = 1\ninclude = ["/a"', "line 2: "),
        ("max-pages = 1\nmax_pages = 2", "'max_pages' twice"),
        pytest.param("a = " + "[" * 5000, "too deeply nested", id="deep"),
        pytest.param("a = " + "9" * 5000, "too long", id="long"),
    ],
)
def test_a_bad_file_is_explained_by_line(config, content, words):
    with pytest.raises(UsageError, match=words):
        config(content)


def test_a_bad_line_is_not_quoted(config):
    with pytest.raises(UsageError) as caught:
        config("header = Authorization: s3cret")
    assert "s3cret" not in str(caught.value)


def test_an_unknown_key_suggests_the_right_one(config):
    with pytest.raises(UsageError, match="did you mean 'max_pages'"):
        CrawlOptions().replace(**config("max-page = 5"))


def test_the_size_is_bounded(config, monkeypatch):
    monkeypatch.setattr(config_files, "MAX_CONFIG_CHARACTERS", 20)
    with pytest.raises(UsageError, match="over 20 characters"):
        config(CLEAN)
