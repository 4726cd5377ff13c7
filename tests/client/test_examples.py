"""docs/python.md names the whole API, and its examples are the files that run here."""

import dataclasses
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import crawlctl

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "python.md").read_text()


@pytest.fixture
def example(stack, site, tmp_path):
    site.page("/", ["/a"], title="Home")
    site.page("/a", title="The A")

    def run(name, *arguments):
        done = subprocess.run(
            [sys.executable, ROOT / "examples" / name, *arguments],
            env=stack.environment | {"TEMPORAL_ADDRESS": stack.info.temporal_address},
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def test_the_manual_shows_the_example_files_as_they_are():
    shown = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    files = set((ROOT / "examples").glob("*.py")) - {ROOT / "examples" / "apply_chunks.py"}
    assert sorted(shown) == sorted(path.read_text() for path in files)  # tests/docs runs that one


def test_the_manual_names_the_whole_api():
    names = {name for name in crawlctl.__all__ if getattr(crawlctl, name)}
    for kind in (crawlctl.Client, crawlctl.Crawl):
        names |= {name for name in vars(kind) if not name.startswith("_")}
    for kind in (crawlctl.Page, crawlctl.CrawlEnd):
        names |= {field.name for field in dataclasses.fields(kind)}
    assert {name for name in names if not re.search(rf"`{name}\b", MANUAL)} == set()


def test_titles(example, site):
    assert example("titles.py", site.url("/"))[1:] == [
        f"{site.url('/')} Home",
        f"{site.url('/a')} The A",
    ]


def test_feed_index_goes_on_where_it_stopped(example, stack, site):
    run = stack.crawl(site.url("/"), max_pages=1)
    assert [json.loads(line)["url"] for line in example("feed_index.py", run.name)] == [site.url()]
    run.crawl.resume(max_pages=None)
    (line,) = example("feed_index.py", run.name)
    assert json.loads(line)["url"] == site.url("/a")


def test_own_workflow(example, site):
    assert example("own_workflow.py", site.url(), "own") == ["own is finished, with 2 pages"]
