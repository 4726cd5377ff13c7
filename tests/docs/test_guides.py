"""The guides' commands are run in order on a small site, and must print what the guides show."""

import re
import subprocess
import sys

import pytest

from tests.docs import shop
from tests.docs.commands import steps
from tests.docs.reference import ROOT
from tests.support.crawling import Stack
from tests.support.spiders import guide_spiders

GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
SHOWN_AS = "https://shop.example"
NOT_RUN = ("wb-manager", "wayback")  # tests/archives replays with pywb


def steady(text):
    """Without what differs from run to run: times, and sizes, which include a port's digits."""
    return re.sub(r"[\d.]+ K?B, in .*", "SIZE, in TIME.", text)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Not the shared one, where other tests have taken names such as `docs`."""
    with Stack(tmp_path_factory.mktemp("guides") / "home", workers=1) as stack:
        yield stack


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_the_commands_print_what_is_shown(guide, stack, site, make_site, tmp_path, monkeypatch):
    cdn, names = make_site("127.0.0.2"), []
    shop.publish(site, cdn)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.py").write_text(guide_spiders()["shop.py"])
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    def run(program, *words, status):
        words = [word.replace(SHOWN_AS, site.origin) for word in words]
        if program == "python":
            return subprocess.check_output([sys.executable, *words], text=True)
        assert program == "crawlctl"
        if words[0] in ("start", "check"):
            words += ["--delay", "0", "--allow-private"]  # the CDN is on loopback
        elif words[0] == "recrawl":
            shop.edit(site, cdn)
        done = stack.run(*words, status=status)
        if "--name" in words:
            names.append(words[words.index("--name") + 1])
        return done.stdout + done.stderr

    try:
        for words, shown in steps(guide):
            if words[0] not in NOT_RUN:
                output = run(*words, status=5 if "Failed:" in "".join(shown) else 0)
                printed = steady(output.replace(site.origin, SHOWN_AS)).splitlines()
                missing = [line for line in shown if steady(line) not in [*printed, "..."]]
                assert not missing, output
    finally:
        for name in names:  # another guide may use the same name
            stack.client.crawl(name).delete()
        stack.tidy()
    assert names
