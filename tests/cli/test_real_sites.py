"""Debian's manuals, against what wget finds in them."""

import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.support.site import Reply

MANUALS = {
    "python3.11-doc": Path("/usr/share/doc/python3.11/html"),
    "postgresql-doc-15": Path("/usr/share/doc/postgresql-doc-15/html"),
}


@pytest.mark.parametrize("package", MANUALS)
def test_a_manual_is_crawled_as_wget_finds_it_and_each_page_once(
    stack, make_site, tmp_path, package
):
    if not (MANUALS[package].is_dir() and shutil.which("wget")):
        pytest.skip(f"needs wget and Debian's {package}")

    def serve(hit):
        file = MANUALS[package] / unquote(hit.path).lstrip("/")
        if not file.is_file():
            return Reply(404)
        kind = "text/html" if file.suffix == ".html" else "application/octet-stream"
        return Reply(body=file.read_bytes(), headers={"Content-Type": kind})

    theirs, ours = make_site(), make_site()
    for site in (theirs, ours):
        site.fallback(serve)
    wget = ["wget", "-q", "-r", "-l", "inf", "--no-proxy", "--follow-tags=a", "-P", tmp_path]
    subprocess.run([*wget, theirs.url("/index.html")])
    status = stack.json("start", ours.url("/index.html"), "--delay", 0)
    assert sorted(ours.targets()) == sorted(set(theirs.targets()))
    assert len(ours.targets()) > 500
    assert (status["stop_reason"], status["warnings"]) == ("exhausted", [])
