"""How the command line words what goes wrong around a command."""

import subprocess
import sys

from crawlctl.cli.app import run

SHOW_AND_REPORT = """
import sys
from crawlctl.cli import app, output
app.app.command("greet")(lambda: output.show_json("hello"))
sys.exit(app.run(["greet"]))
"""


def test_a_full_disk_behind_standard_output_is_one_sentence():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-c", SHOW_AND_REPORT], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "Error: Standard output cannot be written (No space left on device); send it elsewhere."
    ]


def test_a_mistyped_command_gets_a_suggestion(capsys):
    assert run(["exprot"]) == 2
    assert "? See `crawlctl --help`." in capsys.readouterr().err
