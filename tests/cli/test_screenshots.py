import json
import signal
import struct
import threading

from tests.support.browsing import needs_browser, serve_app
from tests.support.crawling import until
from tests.support.site import Reply

pytestmark = needs_browser


def index_of(folder):
    entries = map(json.loads, (folder / "index.jsonl").read_text().splitlines())
    return {entry["url"][entry["url"].index("/", 8) :]: entry for entry in entries}


def png_size(path):
    content = path.read_bytes()
    assert content.startswith(b"\x89PNG")
    return struct.unpack(">II", content[16:24])


def test_pages_are_pictured_politely_and_only_what_is_missing_again(stack, site, tmp_path):
    site.robots("User-agent: *\nDisallow: /logo.png")
    site.page("/", ["/app", "/gone", "/notes.txt"], headers={"Set-Cookie": "id=7"})
    serve_app(site, {"/app": []})
    site.route("/gone", Reply(body="<p>Here"), Reply(404), Reply(body="<p>Back"))
    site.route("/notes.txt", Reply(body="Text", headers={"Content-Type": "text/plain"}))
    name = stack.crawl(site.url("/"), delay=0.2).name
    site.log.clear()

    counts = stack.json("screenshot", name, "-o", tmp_path)
    assert counts == {"pictures": 2, "partial": 1, "failed": 1}
    assert sorted(site.targets()) == ["/", "/api/app", "/app", "/app.js", "/gone"]
    assert min(site.gaps()) >= 0.18
    assert {hit.header("cookie") for hit in site.log} == {"id=7"}
    index = index_of(tmp_path)
    assert (index["/gone"]["file"], index["/gone"]["detail"]) == (
        None,
        "The server now answers 404.",
    )
    assert "robots.txt forbids it" in index["/app"]["detail"]

    (tmp_path / index["/"]["file"]).unlink()
    site.log.clear()
    stack.run("screenshot", name, "-o", tmp_path)
    assert site.targets() == ["/gone"]
    sizes = [png_size(tmp_path / entry["file"]) for entry in index_of(tmp_path).values()]
    assert sizes == [(1280, 720)] * 3

    (crawl,) = stack.sql("SELECT id FROM crawl WHERE name = %s", [name])
    stack.client.crawl(name).delete()
    assert stack.sql("SELECT url_id FROM screenshot WHERE crawl_id = %s", [crawl.id]) == []


def test_chosen_pages_come_whole(stack, site, tmp_path):
    site.page("/", ["/tall"])
    tall = '<body style="margin:0"><div style="height:9000px"></div><img loading=lazy src=/far.png>'
    site.route("/tall", Reply(body=tall))
    name = stack.crawl(site.url("/")).name
    stack.run("screenshot", name, "-o", tmp_path, "--include", "/ta*", "--full-page")
    (entry,) = index_of(tmp_path).values()
    width, height = png_size(tmp_path / entry["file"])
    assert width == 1280 and height >= 9000
    assert site.count("/far.png") == 1
    assert site.count("/") == 1


def test_the_work_outlives_the_command_but_ctrl_c_stops_it(stack, site, tmp_path):
    release = threading.Event()
    site.route("/", Reply(body="<p>One"), Reply(body="<p>One", wait=release))
    name = stack.crawl(site.url("/")).name
    rows = "SELECT pending FROM screenshot JOIN crawl c ON c.id = crawl_id WHERE c.name = %s"

    command = stack.spawn("screenshot", name, "-o", tmp_path)
    until(lambda: site.count("/") == 2)
    command.send_signal(signal.SIGINT)
    assert command.wait() == 130
    assert stack.sql(rows, [name]) == []

    command = stack.spawn("screenshot", name, "-o", tmp_path)
    until(lambda: "to take" in command.stderr.readline())
    command.kill()
    release.set()
    until(lambda: stack.sql(rows, [name]) == [(False,)])


def test_wrong_arguments_are_refused_before_any_request(stack, site, tmp_path):
    name = stack.crawl(site.page("/")).name
    (tmp_path / "file").touch()
    for flags, hint in [
        (["-o", tmp_path, "--format", "gif"], "png, jpeg, pdf"),
        (["-o", tmp_path / "file" / "below"], "no folder"),
        (["-o", tmp_path, "--include", "/nothing"], "matches --include"),
    ]:
        assert hint in stack.run("screenshot", name, *flags, status=2).stderr
    assert site.targets() == ["/"]
