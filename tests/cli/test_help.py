import re
import shlex
import subprocess
import sys

import pytest
import typer.main

from crawlctl.cli.app import app, run
from crawlctl.cli.help import EXAMPLES
from crawlctl.cli.parameters import ADJUSTABLE, given
from crawlctl.rules.options import SPECS, CrawlOptions, flag_of


@pytest.fixture
def help_of(capsys, monkeypatch):
    def help_of(command):
        monkeypatch.setenv("COLUMNS", "80")
        assert run([command, "--help"]) == 0
        return capsys.readouterr().out

    return help_of


@pytest.mark.parametrize(
    ("command", "options"), [("start", SPECS), ("recrawl", SPECS), ("resume", ADJUSTABLE)]
)
def test_each_option_stands_under_its_heading(help_of, command, options):
    text = help_of(command)
    sections = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", text, re.MULTILINE))
    for name in options:
        assert f"  {flag_of(name)} " in sections[SPECS[name].group]
    assert f"  crawlctl {command} " in sections["Examples"]
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_are_valid(name):
    command = typer.main.get_command(app).commands[name]
    for arguments in EXAMPLES[name].values():
        typed = command.make_context(name, shlex.split(arguments)).params
        CrawlOptions(**{key: value for key, value in given(typed).items() if key in SPECS})


def test_the_list_of_commands_cuts_no_sentence_short(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert run(["--help"]) == 0
    listed = capsys.readouterr().out.partition("Commands:")[2]
    assert "something is broken or was missed." in " ".join(listed.split())
    assert "..." not in listed


def test_help_loads_no_slow_library():
    script = "import sys, crawlctl.cli.app as a; a.run(['start', '-h']); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    loaded = set(output.splitlines()[-1].split())
    assert "typer" in loaded
    slow = {"chardet", "httpx", "lxml", "protego", "psycopg", "rich", "sqlalchemy", "temporalio"}
    assert not loaded & slow
