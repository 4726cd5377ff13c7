import json
import subprocess
import sys

import pytest

from bench.contenders import CONTENDERS, is_installed
from bench.processes import REPOSITORY


@pytest.mark.usefixtures("needs_nginx")
@pytest.mark.parametrize("name", ["one-origin", "tls"])
def test_every_installed_contender_crawls_the_same_site(tmp_path, name):
    contenders = [name for name in CONTENDERS if is_installed(name)]
    report = tmp_path / "report.json"
    flags = ["--scale", "0.001", "--only", ",".join(contenders), "--json", report]

    done = subprocess.run(
        [sys.executable, "-m", "bench", name, *flags],
        cwd=REPOSITORY,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "crawlctl against ceiling" in done.stdout
    [scenario] = json.loads(report.read_text())["scenarios"]
    rows = {row["label"]: row for row in scenario["measurements"]}
    assert scenario["faults"] == []
    assert list(rows) == contenders
    ours = rows["crawlctl"]
    assert ours["pages"] == rows["ceiling"]["pages"] == 20
    assert all(ours["cpu_seconds"][part] > 0 for part in ("worker", "postgres", "command"))
    assert all(ours["peak_bytes"][part] > 1e6 for part in ("worker", "postgres", "temporal"))
    assert {size["rows"] for size in ours["stored"].values()} == {20}
