"""Files and folders that are given where a URL belongs, and notes on a seed file."""

import pytest

from crawlctl.cli.app import run
from crawlctl.client.servers import Servers
from crawlctl.client.starting import listed_seeds, named_seeds


@pytest.fixture
def here(tmp_path, monkeypatch):
    for folder in ("site/public", "public", "my site", "a.test/docs", "localhost:8000", "v1.2"):
        (tmp_path / folder).mkdir(parents=True)
    for file in ("index.html", "public/a.html", "a.test/a.html", "urls.txt", "urls", "b.test"):
        (tmp_path / file).touch()
    (tmp_path / "site/crawl.toml").write_text('urls = ["public"]')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CRAWLCTL_HOME", str(tmp_path / "home"))
    for method in ("start", "database"):
        monkeypatch.setattr(Servers, method, lambda *_, **__: pytest.fail("a server was needed"))
    return tmp_path


@pytest.mark.parametrize("command", [["start"], ["add", "old"], ["recrawl", "old"]])
@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("site/public", "`crawlctl check site/public`"),
        ("public", "`crawlctl check public`"),
        ("./public", "`crawlctl check ./public`"),
        (".", "`crawlctl check .`"),
        ("v1.2", "`crawlctl check v1.2`"),
        ("./a.test", "`crawlctl check ./a.test`"),
        ("my site", "`crawlctl check 'my site'`"),
        ("{}/public", "`crawlctl check {}/public`"),
        ("~/public", "`crawlctl check {}/public`"),
        ("file://{}/my%20site", "`crawlctl check '{}/my site'`"),
        ("file://localhost{}/public/a.html#top", "`crawlctl check {}/public`"),
        ("index.html", "`crawlctl check .`"),
        ("public/a.html", "`crawlctl check public`"),
        ("urls.txt", "`--seeds urls.txt`"),
        ("urls", "`--seeds urls`"),
        ("-", "`--seeds -`"),
        ("site/crawl.toml", "`--config site/crawl.toml`"),
        ("~/gone", "nothing is there"),
        ("file:///gone", "nothing is there"),
    ],
)
def test_a_path_is_refused_before_a_server_is_needed(here, capsys, command, typed, advice):
    assert run([*command, typed.format(here)]) == 2
    assert advice.format(here) in capsys.readouterr().err


def test_a_path_in_a_config_file_is_looked_for_beside_it(here, capsys):
    assert run(["start", "--config", "site/crawl.toml"]) == 2
    assert "`crawlctl check site/public`" in capsys.readouterr().err


@pytest.mark.parametrize(
    "typed",
    ["a.test/", "a.test/docs", "a.test/a.html", "localhost:8000/", "wiki/x", "a/" + "x" * 5000],
)
def test_a_host_stays_a_host_beside_a_folder_of_its_name(here, typed):
    assert named_seeds([typed]) == [f"https://{typed}"]


def test_a_scheme_or_a_list_of_seeds_rules_out_a_path(here):
    urls = named_seeds(["a.test", "b.test", "http://site/public"])
    assert urls == ["https://a.test/", "https://b.test/", "http://site/public"]
    (here / "urls").write_text("urls.txt\n")
    assert list(listed_seeds("urls", print)) == ["https://urls.txt/"]
    assert list(listed_seeds(["site/public"], print)) == ["https://site/public"]


def test_placeholders_in_a_seed_file_are_noted_on_standard_error(stack, site, tmp_path):
    file = tmp_path / "firms.csv"
    file.write_text(f"Name,Website\nPier,{site.page('/a')}\nAcme,n/a\n")
    started = stack.run("start", "--seeds", file, "--name", "firms", "--allow-private")
    assert [page.url for page in stack.client.crawl("firms").pages()] == [site.url("/a")]
    for done in (started, stack.run("add", "firms", "--seeds", file)):
        assert done.stderr.count("1 line with n/a or the like for a URL, passed over (line 3)") == 1
