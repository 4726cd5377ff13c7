"""Debian's DokuWiki, closed to strangers, with its settings and data in a temporary folder.

with DokuWiki() as wiki:
    before = wiki.snapshot()
    wiki.expire_at(40)
    ...
    assert (wiki.snapshot(), wiki.sessions()) == (before, ["expired", "live"])
"""

import gzip
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.application import Application

PROGRAM = Path("/usr/share/dokuwiki")
ROUTER = Path(__file__).with_name("dokuwiki_router.php")
WRITTEN_AT = 1_700_000_000

# By name: the title, and the pages that it links to.
PAGES = {
    "start": ("Welcome", ["howto:start", "team:start", "keys:start"]),
    "howto:start": ("How-tos", ["howto:deleting_files", "howto:backups", "howto:logout_problems"]),
    "howto:deleting_files": ("How to delete files", ["howto:backups", "keys:delete"]),
    "howto:backups": ("Backups", ["howto:deleting_files"]),
    "howto:logout_problems": ("When logging out fails", ["start"]),
    "keys:start": ("Keys", ["keys:delete", "edit"]),
    "keys:delete": ("Delete", ["howto:deleting_files"]),
    "edit": ("Edit", ["start"]),
    "team:start": ("The team", ["team:ada", "team:minutes"]),
    "team:ada": ("Ada", ["team:start"]),
    "team:minutes": ("Minutes", ["team:rota"]),
    "team:rota": ("Who waters the plants", ["team:ada"]),
}
REVISED_PAGE = "howto:backups"  # the one with an older revision

_SETTINGS = {
    "title": "Team wiki",
    "useacl": 1,
    "useheading": 1,
    "subscribers": 1,
    "breadcrumbs": 0,  # they would make a page depend on the order of the visits
    # Nothing may lead, or be sent, to another machine.
    "license": "",
    "updatecheck": 0,
    "dnslookups": 0,
    "jquerycdn": 0,
}
# The folders of DokuWiki's data. Reading a page writes only to the second kind, and to `_READERS`.
_KEPT = ("pages", "attic", "meta", "locks", "media", "media_attic", "media_meta")
_SCRATCH = ("cache", "index", "log", "tmp")
_READERS = ("*.meta", "*.indexed", "*.trimmed", "_htcookiesalt*")


class DokuWiki(Application):
    """A stranger gets the login form in place of the page, with no redirect."""

    start_path = "/doku.php?id=start"
    login_path = "/doku.php?id=start&do=login"

    @property
    def login_fields(self):
        return {"u": self.user, "p": self.password}

    def prepare(self):
        if not (shutil.which("php") and PROGRAM.is_dir()):
            pytest.skip("Debian's dokuwiki and php-cli are not installed")
        for name in ("conf", "live", "expired", *(f"data/{name}" for name in _KEPT + _SCRATCH)):
            (self.folder / name).mkdir(parents=True)
        self._configure()
        self._write_pages()
        php = ["php", "-d", f"wiki_folder={self.folder}"]
        php += ["-d", f"session.save_path={self.folder}/live"]
        indexer = [*php, "-d", f"auto_prepend_file={ROUTER}", PROGRAM / "bin/indexer.php", "-q"]
        subprocess.run(indexer, check=True, capture_output=True)  # for the backlinks
        return [*php, "-S", "127.0.0.1:0", "-t", PROGRAM, ROUTER]

    def snapshot(self):
        """Pages, revisions, changelogs, locks, drafts, subscriptions, media, users and settings."""
        folders = "conf", *(f"data/{name}" for name in _KEPT)
        files = [file for name in folders for file in (self.folder / name).rglob("*")]
        files += (self.folder / "data/cache").rglob("*.draft")
        return {
            str(file.relative_to(self.folder)): file.read_bytes()
            for file in files
            if file.is_file() and not any(map(file.match, _READERS))
        }

    def sessions(self):
        logged_in = f's:4:"user";s:{len(self.user)}:"{self.user}"'.encode()
        return [
            state
            for state in ("expired", "live")
            for file in (self.folder / state).iterdir()
            if logged_in in file.read_bytes()
        ]

    def _configure(self):
        settings = _SETTINGS | {"savedir": str(self.folder / "data")}
        lines = (f"$conf[{name!r}] = {value!r};\n" for name, value in settings.items())
        self._write("conf/local.php", "<?php\n" + "".join(lines))
        self._write("conf/acl.auth.php", "*\t@ALL\t0\n*\t@user\t16\n")
        digest = hashlib.sha1(self.password.encode()).hexdigest()
        self._write("conf/users.auth.php", f"{self.user}:{digest}:Ada:ada@wiki.test:user\n")

    def _write_pages(self):
        recent = []
        for number, (name, (title, links)) in enumerate(PAGES.items()):
            path = name.replace(":", "/")
            text = f"====== {title} ======\n" + "".join(f"  * [[:{link}]]\n" for link in links)
            revisions = [f"{text}\nTo be written.\n", text] if name == REVISED_PAGE else [text]
            changes = []
            for age, revision in enumerate(revisions):
                time, kind = WRITTEN_AT + 3600 * number + 60 * age, "E" if age else "C"
                self._write(f"data/attic/{path}.{time}.txt.gz", gzip.compress(revision.encode()))
                changes.append(f"{time}\t127.0.0.1\t{kind}\t{name}\t{self.user}\t\t\t0\n")
            os.utime(self._write(f"data/pages/{path}.txt", text), (time, time))
            self._write(f"data/meta/{path}.changes", "".join(changes))
            recent += changes
        self._write("data/meta/_dokuwiki.changes", "".join(recent))

    def _write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file
