"""Programs written against a past release still run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.upgrade.comparing import breaks


@pytest.fixture(scope="module")
def surfaces(release):
    script = Path(__file__).with_name("surface.py")
    pythons = release.python, sys.executable
    return [json.loads(subprocess.check_output([python, "-P", script])) for python in pythons]


@pytest.mark.parametrize("part", ["commands", "options", "python"])
def test_every_name_and_default_is_kept(surfaces, part):
    old, new = surfaces
    assert old[part]
    assert breaks(old[part], new[part]) == []


def test_its_examples_run(release, stack, site, tmp_path):
    home, other = site.page("/", ["/a"], title="Home"), site.page("/a", title="The A")
    name = stack.crawl(home).name
    examples = {  # the arguments, and what each of the last lines holds
        "titles.py": ([home], [f"{home} Home", f"{other} The A"]),
        "feed_index.py": ([name], [f'"url": "{home}"', f'"url": "{other}"']),
        "own_workflow.py": ([home, f"{name}-child"], ["is finished, with 2 pages"]),
    }
    for example in (release.folder / "examples").iterdir():
        arguments, expected = examples[example.name]
        lines = subprocess.check_output(
            [sys.executable, example, *arguments],
            env=stack.environment | {"TEMPORAL_ADDRESS": stack.info.temporal_address},
            cwd=tmp_path,
            text=True,
        ).splitlines()
        for words, line in zip(expected, lines[-len(expected) :], strict=True):
            assert words in line


@pytest.mark.parametrize(
    ("new", "found"),
    [
        ({"a": [{"b": 1, "added": 2}], "added": 3}, []),
        ({"a": [{}]}, ["/a/0/b is gone"]),
        ({"a": [{"b": True}]}, ["/a/0/b was 1 and is True"]),
        ({"a": []}, ["/a was [{'b': 1}] and is []"]),
    ],
)
def test_only_added_keys_pass_the_comparison(new, found):
    assert breaks({"a": [{"b": 1}]}, new) == found
