"""Django's admin for a small library, with its own login form and sessions in SQLite.

with DjangoAdmin() as admin:
    before = admin.snapshot()
    admin.expire_at(40)
    ...
    assert (admin.snapshot(), admin.sessions()) == (before, ["expired", "live"])
"""

import sqlite3
import sys
from contextlib import closing
from importlib.util import find_spec

import pytest

from tests.support.application import Application


class DjangoAdmin(Application):
    """A stranger is redirected to the login page."""

    start_path = "/admin/"
    login_path = "/admin/login/"

    @property
    def login_fields(self):
        return {"username": self.user, "password": self.password}

    def prepare(self):
        if not find_spec("django"):
            pytest.skip("Django is not installed")
        module = "tests.support.library.server"
        return [sys.executable, "-m", module, self.folder, self.user, self.password]

    def snapshot(self):
        """The rows of every table, the admin's log among them, less what a login writes."""
        tables = self._rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        rows = {table["name"]: self._rows(f"SELECT * FROM {table['name']}") for table in tables}
        del rows["django_session"]
        for user in rows["auth_user"]:
            del user["last_login"]
        return rows

    def sessions(self):
        rows = self._rows("SELECT expire_date > datetime('now') AS is_live FROM django_session")
        return sorted("live" if row["is_live"] else "expired" for row in rows)

    def _rows(self, query):
        with closing(sqlite3.connect(self.folder / "library.db")) as database:
            database.row_factory = sqlite3.Row
            return list(map(dict, database.execute(query)))
