"""A folder is served as static hosts serve one, and nothing outside it is."""

import http.client
import os

import pytest

from crawlctl.client.check.folder import Folder, serving


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("served")
    names = ["index.html", "about.html", "guide/index.html", "guide.css", "no-index/a.html"]
    names += [
        "both.html",
        "both/index.html",
        "grüße & co.html",
        "404.html",
        "robots.txt",
        "a.md.gz",
    ]
    for name in [*names, ".git/x.html", "../secret.html", "../site-other/index.html"]:
        (file := top / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(name)
    (top / "site/out.html").symlink_to(top / "secret.html")
    (top / "site/up").symlink_to(top)
    (top / "site/latest").symlink_to("guide")
    (top / "site/loop").symlink_to("loop")
    os.mkfifo(top / "site/pipe")
    return Folder(top / "site")


@pytest.fixture(scope="module")
def get(folder):
    def get(target):
        connection = http.client.HTTPConnection(origin.removeprefix("http://"), timeout=30)
        connection.request("GET", target)
        with connection.getresponse() as response:
            answer = response.status, response.getheader("Location") or response.read().decode()
        connection.close()
        return answer

    with serving(folder) as origin:
        yield get


@pytest.mark.parametrize(
    ("target", "answer"),
    [
        ("/", (200, "index.html")),
        ("/about?x=1", (200, "about.html")),
        ("/guide/", (200, "guide/index.html")),
        ("/guide?x=1", (301, "./guide/?x=1")),
        ("/latest/", (200, "guide/index.html")),
        ("/both", (200, "both.html")),
        ("/gr%C3%BC%C3%9Fe%20&%20co", (200, "grüße & co.html")),
        ("/robots.txt", (200, "")),
    ],
)
def test_what_is_served(get, target, answer):
    assert get(target) == answer


@pytest.mark.parametrize(
    "target",
    [
        *("/no-index/", "/no-index", "/about/", "/about.html/", "/About.html", "/pipe", "/loop"),
        *("/../secret.html", "/%2e%2e/secret", "/..%2fsecret.html", "/../site-other/", "/%00"),
        *("/out.html", "/up/secret.html", "/" + "long" * 2000, "/%ff"),
    ],
    ids=lambda target: target[:20],
)
def test_what_is_not(get, target):
    assert get(target) == (404, "")


def test_its_pages_are_its_html_files_but_the_error_page(folder):
    assert sorted(url for url, _ in folder.pages()) == [
        *("/about.html", "/both.html", "/both/index.html", "/gr%C3%BC%C3%9Fe%20%26%20co.html"),
        *("/guide/index.html", "/index.html", "/no-index/a.html"),
    ]


@pytest.mark.parametrize(
    ("names", "first"),
    [
        (["a.html", "a/index.html", "index.html"], "/"),
        (["docs/a.html", "docs/a/index.html", "docs/index.htm"], "/docs/"),
        (["a/a.html", "b.html", "c.html"], "/b.html"),
        (["a.css"], None),
    ],
)
def test_a_check_begins_at_the_topmost_index(tmp_path, names, first):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert Folder(tmp_path).first_page() == first
