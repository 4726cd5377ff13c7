"""The check command."""

import json
import signal
import threading

import psutil
import pytest
from lxml import etree

from tests.support.crawling import Stack, kill, until
from tests.support.site import Reply, html


def build(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def faulty(tmp_path):
    home = """<a href="about">Us</a><a href="guide">Guide</a><a href="about#us">Us</a>
        <a href="gone.html">Old &lt;]]&gt;\x01</a><img src="cup.png" alt="A cup">
        <a href="guide/#steep">Steeping</a>"""
    files = {
        "index.html": home,
        "about.html": '<h1 id="us">Us</h1>',
        "guide/index.html": "<link rel=stylesheet href=../lost.css><a href=/gone.html>Again</a>",
        "draft.html": '<a href="nowhere">Nowhere</a>',
        "404.html": '<a href="/prefix/">Home</a>',
        "robots.txt": "User-agent: *\nDisallow: /",
    }
    return build(tmp_path / "site", files)


def crawls(stack):
    return stack.sql("SELECT crawl FROM v_crawls ORDER BY 1")


def test_a_folders_faults_are_listed_with_their_pages_and_texts(stack, faulty, tmp_path):
    before, xml, page = crawls(stack), tmp_path / "check.xml", tmp_path / "check.html"
    done = stack.run("check", faulty, "--json", "--junit", xml, "-o", page, status=5)
    result = json.loads(done.stdout)
    found = {
        each["url"]: (each["kind"], [(held["page"], held["text"]) for held in each["sources"]])
        for each in result["findings"]
    }
    assert found == {
        "/gone.html": ("link", [("/", "Old <]]>"), ("/guide/", "Again")]),
        "/cup.png": ("image", [("/", "A cup")]),
        "/lost.css": ("asset", [("/guide/", "")]),
        "/nowhere": ("link", [("/draft.html", "Nowhere")]),
        "/guide/#steep": ("fragment", [("/", "Steeping")]),
    }
    assert (result["passed"], result["warnings"], result["pages"]) == (False, [], 4)
    assert '/cup.png (image): 404 Not Found\n    on /, as "A cup"' in done.stderr
    suites = etree.parse(xml).getroot()
    assert (suites.get("tests"), suites.get("failures")) == ("6", "5")
    assert set(suites.xpath("//testcase[failure]/@name")) == set(found)
    assert "Old <]]>" in suites.xpath("string(//testcase[@name='/gone.html']/failure)")
    assert "127.0.0.1" not in page.read_text()
    assert crawls(stack) == before


def test_known_failures_are_ignored_by_glob(stack, faulty):
    globs = ["--ignore", "*.png", "--ignore", "/guide/#st*", "--ignore", "http://*/gone.html"]
    done = stack.run("check", faulty, *globs, "--exclude", "*.css", "--exclude", "/draft*")
    assert done.stderr.endswith("Passed.\n")


def test_routes_fail_it_unless_they_are_ignored(stack, tmp_path):
    folder = build(tmp_path, {"index.html": html(["#/a", "#/b"]), "unlinked.html": html()})
    (warning,) = stack.json("check", folder, status=5)["warnings"]
    assert (warning["code"], warning["example"]) == ("hash_routes", "/#/a")
    assert stack.json("check", folder, "--ignore", "*#/*")["pages"] == 2


def test_a_folder_has_no_delay_and_other_sites_keep_theirs(stack, site, make_proxy, tmp_path):
    proxy = make_proxy()
    pages = {f"{number}.html": html([f"{number + 1}.html"]) for number in range(30)}
    links = [site.page("/a"), site.url("/gone")]
    folder = build(tmp_path, pages | {"30.html": html(links), "index.html": html(["0.html"])})
    stack.run("check", folder, "--offline", "--delay", "1h")
    assert site.log == []
    result = stack.json("check", folder, "--delay", 0.3, "--proxy", proxy.url, status=5)
    assert [each["url"] for each in result["findings"]] == links[1:]
    assert len(site.log) == len(proxy.log) == 3 and min(site.gaps()) > 0.28


def test_a_site_that_was_not_had_whole_fails(stack, site):
    site.page("/", [site.page("/a", [site.page("/b")])])
    assert stack.json("check", site.url("/"), "--delay", 0)["passed"]
    done = stack.run(
        "check", site.url("/"), "--delay", 0, "--max-depth", 1, "--junit", "-", status=5
    )
    assert etree.fromstring(done.stdout.encode()).xpath("//failure/@type") == ["max_depth"]
    assert "--max-depth" in done.stderr and "resume" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a URL or a folder"),
        (["public-html"], "There is no folder public-html"),
        (["{empty}"], "holds no HTML file"),
        (["{site}", "{empty}"], "checked alone"),
        (["{site}", "--ignore", "old"], "would match nothing"),
        (["{site}", "--junit", "{empty}/no/check.xml"], "make the folder"),
        (["{site}", "--junit", "{empty}"], "is a folder"),
        (["{site}", "--json", "-o", "-"], "standard output"),
        (["{site}", "--delay", "soon"], "--delay"),
    ],
)
def test_bad_input_names_its_cause(stack, faulty, tmp_path, arguments, message):
    (empty := tmp_path / "empty").mkdir()
    typed = [argument.format(site=faulty, empty=empty) for argument in arguments]
    assert message in stack.run("check", *typed, status=2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_check_that_is_stopped_leaves_no_crawl(stack, site, number):
    before = crawls(stack)
    check = stack.spawn("check", site.route("/", Reply(wait=threading.Event())), "--delay", 0)
    until(lambda: site.count("/"))
    check.send_signal(number)
    assert check.wait() == 130
    assert crawls(stack) == before


def processes_in(home):
    found = []
    for process in psutil.process_iter(["cmdline", "cwd", "status"]):
        named = " ".join([*(process.info["cmdline"] or ()), process.info["cwd"] or ""])
        if str(home) in named and process.info["status"] != psutil.STATUS_ZOMBIE:
            found.append(process)
    return found


def test_with_no_stack_up_it_leaves_none_nor_that_of_a_killed_check(site, faulty, tmp_path):
    stack, answer = Stack(tmp_path / "home"), threading.Event()
    try:
        killed = stack.spawn("check", site.route("/", Reply(wait=answer)), "--delay", 0)
        until(lambda: site.count("/"))
        kill(killed.pid)
        answer.set()
        assert processes_in(stack.home)
        stack.run("check", faulty, status=5)
        assert processes_in(stack.home) == []
        assert [path.name for path in stack.home.rglob("*")] == ["temporary"]
    finally:
        stack.end_processes()
        stack.run("down")
