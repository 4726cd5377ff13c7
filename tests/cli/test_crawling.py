import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.support.crawling import until
from tests.support.site import Reply, html, redirect


def endless(site):
    site.robots("")
    site.fallback(lambda hit: Reply(body=html([f"{hit.path}0", f"{hit.path}1"]), delay=0.02))
    return site.url("/p")


def test_the_demo_meets_a_redirect_a_404_a_flaky_page_and_a_robots_rule(stack):
    done = stack.run("demo", "--json")
    status = json.loads(done.stdout)
    counts = {outcome: count for outcome, count in status["counts"].items() if count}
    assert counts == {"fetched": 9, "redirected": 1, "not_found": 1, "disallowed": 1, "skipped": 1}
    assert status["retries"] == 2
    for expected in ("finished (exhausted)", "Left out", "robots.txt", "crawlctl export demo"):
        assert expected in done.stderr
    assert "\x1b" not in done.stderr and "\r" not in done.stderr


def test_a_name_in_use_is_refused_and_never_reseeded(stack, site):
    first = stack.run("start", site.page("/"), "--name", "taken", "--delay", 0)
    second = stack.run("start", site.page("/other"), "--name", "taken", status=2)
    assert first.stdout == ""
    assert "crawlctl status taken" in second.stderr and "crawlctl resume taken" in second.stderr
    assert [page.url for page in stack.client.crawl("taken").pages()] == [site.url("/")]


def test_crawls_without_a_name_are_named_for_their_host(stack, make_site):
    site = make_site("named.localhost")
    names = [stack.run("start", site.page("/"), "--detach").stdout for _ in range(2)]
    assert names == ["named.localhost\n", "named.localhost-2\n"]


def test_a_seed_without_a_scheme_is_https(stack, make_site, tmp_path):
    site = make_site(tls=True)
    (tmp_path / "ca.pem").write_text(site.ca_pem)
    seed = site.page("/").removeprefix("https://")
    status = stack.json("start", seed, "--ca-cert", tmp_path / "ca.pem", "--delay", 0)
    assert status["counts"]["fetched"] == 1


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["start"], "give a URL or --seeds"),
        (["start", "htp://h.test"], "http:// or https://"),
        (["start", "http://secret@h.test/"], "no password"),
        (["start", "h.test", "--delay", "soon"], "not a duration"),
        (["start", "h.test", "--max-page", "1"], "--max-pages"),
        (["start", "h.test", "--name", "a/b"], "cannot be a name"),
        (["start", "h.test", "--extract", "x=a["], "x"),
        (["start", "h.test", "--ca-cert", "nowhere.pem"], "cannot be read"),
        (["start", "--seeds", "nowhere.txt"], "nowhere.txt"),
        (["stat"], "status"),
        (["status", "nothing"], "no crawl named 'nothing'"),
    ],
)
def test_a_slip_gets_one_sentence_and_exit_status_2(stack, arguments, advice):
    message = stack.run(*arguments, status=2).stderr
    assert advice in message and message.count("\n") == 1 and "secret" not in message


def test_an_unreachable_server_gets_one_sentence_and_exit_status_3(stack, site, closed_port):
    port, before = closed_port, len(stack.client.crawls())
    for name, setting in [
        ("PostgreSQL", {"CRAWLCTL_DATABASE_URL": f"postgresql://u:secret@127.0.0.1:{port}/d"}),
        ("Temporal", {"TEMPORAL_ADDRESS": f"127.0.0.1:{port}"}),
        ("Temporal", {"TEMPORAL_NAMESPACE": "mistyped"}),
    ]:
        for command in (["start", site.url("/")], ["worker"]):
            message = stack.run(*command, status=3, **stack.own_servers() | setting).stderr
            assert message.startswith(f"Error: {name} at 127.0.0.1:")
            assert message.count("\n") == 1 and "secret" not in message
    assert len(stack.client.crawls()) == before


def test_when_no_seed_can_be_fetched_the_summary_says_why_and_the_status_is_1(
    stack, site, closed_port
):
    refused = stack.run("start", f"http://127.0.0.1:{closed_port}/", "--delay", 0, status=1)
    assert "no seed could be fetched" in refused.stderr and "refused" in refused.stderr
    site.route("/", redirect("http://moved.localhost:1/"))
    moved = stack.run("start", site.url("/"), "--delay", 0, status=1)
    assert "--allow-host moved.localhost:1" in moved.stderr


def test_a_config_file_gives_options_and_seeds_and_flags_override_it(stack, site, tmp_path):
    (tmp_path / "seeds.csv").write_text(f"name,url\nB,{site.page('/b')}\n", encoding="utf-16")
    config = tmp_path / "crawl.toml"
    config.write_text(
        f'urls = ["{site.page("/a")}"]\nseeds = "seeds.csv"\nname = "configured"\n'
        'delay = "1h"\nmax-depth = 7\nsitemaps = true\n'
    )
    status = stack.json("start", "--config", config, "--delay", 0, "--no-sitemaps")
    assert (status["name"], status["options"]["max_depth"]) == ("configured", 7)
    assert sorted(site.targets()) == ["/a", "/b"]
    config.write_text("max_pagse = 1")
    assert "did you mean 'max_pages'" in stack.run("start", "--config", config, status=2).stderr


def test_a_bad_line_on_standard_input_starts_nothing(stack, site):
    arguments = "start", "--seeds", "-", "--name", "piped", "--allow-private", "--delay", 0
    refusal = stack.run(*arguments, input=f"{site.page('/')}\nhttp://[bad\n", status=2)
    assert "line 2" in refusal.stderr and not site.log
    assert stack.json(*arguments, input=f"{site.url('/')}\r\n")["counts"]["fetched"] == 1


def test_ctrl_c_pauses_start_but_only_leaves_wait(stack, site):
    start = stack.spawn("start", endless(site), "--name", "interrupted", "--delay", 0.05)
    assert "Started" in start.stderr.readline()
    wait = stack.spawn("wait", "interrupted")
    assert "done" in wait.stderr.readline()
    wait.send_signal(signal.SIGINT)
    assert (wait.wait(), stack.json("status", "interrupted")["state"]) == (130, "running")

    start.send_signal(signal.SIGINT)
    assert "crawlctl resume interrupted" in start.stderr.read().splitlines()[-1]
    assert (start.wait(), stack.json("status", "interrupted")["condition"]) == (130, "paused")
    stack.run("wait", "interrupted", status=4)
    budget = len(site.targets()) + 10
    assert stack.json("resume", "interrupted", "--max-pages", budget)["pages"] == budget


def test_a_crawl_that_is_cancelled_while_followed_gives_exit_status_4(stack, site):
    start = stack.spawn("start", endless(site), "--name", "doomed")
    assert "Started" in start.stderr.readline()
    assert stack.json("cancel", "doomed")["stop_reason"] == "cancelled"
    assert start.wait() == 4
    assert "cancelled already" in stack.run("cancel", "doomed").stderr


def test_on_a_terminal_progress_is_one_line_that_is_redrawn(stack, site):
    ours, theirs = pty.openpty()
    command = ["start", endless(site), "--name", "drawn", "--delay", "0.05", "--max-time", "1h"]
    process = subprocess.Popen(
        [sys.executable, "-m", "crawlctl", *command],
        env=stack.environment | {"TERM": "xterm"},
        stderr=theirs,
    )
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal:
        while not any(line.count(b" left\x1b[K\r") > 2 for line in shown.split(b"\r\n")):
            shown += terminal.read(4096)
        stack.client.crawl("drawn").cancel()
        assert process.wait() == 4
    assert b"pending" in shown and b"pages/s" in shown


def test_retry_gives_dead_letters_new_attempts_and_failed_lists_them_all(stack, site):
    site.page("/", ["/broken", "/gone"])
    site.route("/broken", Reply(500))
    name = stack.crawl(site.url("/"), max_attempts=1).name
    assert stack.json("retry", name)["dead_letters"] == 1
    letter = stack.json("failed", name)
    assert letter["url"] == site.url("/broken")
    assert [attempt["status"] for attempt in letter["history"]] == [500, 500]
    assert stack.run("failed", name).stdout.count("500 Internal Server Error") == 2

    site.page("/broken", ["/behind"])
    site.page("/gone")
    assert stack.json("retry", name)["counts"]["not_found"] == 2
    assert stack.json("retry", name, "/gone")["counts"]["fetched"] == 3
    assert "is fetched" in stack.run("retry", name, "/gone", status=2).stderr


def test_delete_asks_first_and_leaves_nothing_of_a_running_crawl(stack, site):
    crawl = stack.start(endless(site))
    page = next(crawl.pages(follow=True))
    stack.run("delete", crawl.name, input="n\n", status=1)
    assert "--yes" in stack.run("delete", crawl.name, status=2).stderr
    stack.run("delete", crawl.name, input="y\n")
    stack.run("status", crawl.name, status=2)
    for table in ("url", "lane", "tally", "seed", "batch"):
        query = f"SELECT 1 FROM {table} WHERE crawl_id NOT IN (SELECT id FROM crawl)"
        until(lambda query=query: not stack.sql(query))
    assert not stack.sql("SELECT 1 FROM page WHERE url_id NOT IN (SELECT id FROM url)")
    assert page.sha256 and not stack.sql(
        "SELECT 1 FROM body b WHERE NOT EXISTS "
        "(SELECT FROM page WHERE b.sha256 IN (sha256, rendered_sha256)) "
        "AND sha256 NOT IN (SELECT sha256 FROM exchange)"
    )
