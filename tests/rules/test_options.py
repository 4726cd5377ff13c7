import pytest

from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions, masked_options, stored_options


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("delay", "0.5", 0.5),
        ("delay", "500ms", 0.5),
        ("max_time", "1h30m", 5400),
        ("max_time", "none", None),
        ("max_bytes", "2GB", 2_000_000_000),
        ("max_page_size", "1 MiB", 1_048_576),
        ("max_pages", "1,000", 1000),
        ("allow_host", "Bücher.example", ("xn--bcher-kva.example",)),
        ("allow_host", ["https://a.test/x", "b.test:8080"], ("a.test", "b.test:8080")),
    ],
)
def test_values_are_read_as_people_type_them(name, typed, value):
    assert getattr(CrawlOptions(**{name: typed}), name) == value


@pytest.mark.parametrize(
    ("name", "typed", "advice"),
    [
        ("delay", "soon", "like 30, 500ms"),
        ("delay", -1, "not a duration"),
        ("delay", float("nan"), "not a duration"),
        ("delay", True, "not a duration"),
        ("max_pages", 0, "out of range"),
        ("max_pages", "1.5", "whole number"),
        ("max_bytes", "2 parsecs", "like 500KB"),
        ("keep", "all", "body, metadata, status"),
        ("include", "blog/*", "start it with /"),
        ("allow_host", "*.example.com", "--subdomains"),
        ("user_agent", "a\r\nX: y", "line break"),
        ("sitemaps", "yes", "true or false"),
    ],
)
def test_a_bad_value_names_its_flag_and_the_fix(name, typed, advice):
    with pytest.raises(UsageError, match=f"^--{name.replace('_', '-')} .*{advice}"):
        CrawlOptions(**{name: typed})


def test_an_unknown_option_suggests_the_right_one():
    with pytest.raises(UsageError, match="did you mean 'max_pages'"):
        CrawlOptions().replace(max_page=1)


def test_secrets_are_in_no_text_that_is_shown():
    options = CrawlOptions(header=["Authorization: s3cret"], proxy="http://u:s3cret@proxy.test")
    with pytest.raises(UsageError) as refusal:
        CrawlOptions(header=["s3cret"])
    assert "s3cret" not in f"{options!r} {masked_options(options)} {refusal.value}"


def test_stored_options_of_other_releases_still_open():
    assert stored_options({"delay": 2, "from_the_future": 1}) == CrawlOptions(delay=2)
