"""PostgreSQL for root, beneath a folder that only root may enter."""

import os
import sys

import psycopg
import pytest

from crawlctl.local import account
from crawlctl.local.stack import LocalStack
from crawlctl.rules.errors import ServerUnreachable

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root on Linux changes user"
)


@pytest.fixture(scope="module")
def stack(make_stack, tmp_path_factory):
    closed = tmp_path_factory.mktemp("closed")
    closed.chmod(0o700)
    return make_stack(closed / "home")


@pytest.mark.parametrize("way", ["namespace", "override", "read-search"])
def test_each_way_serves_the_same_data_and_loosens_no_folder(stack, monkeypatch, way):
    monkeypatch.setattr(account, "WAYS", (way,))
    try:
        account.choose_account(stack.home.parent, "/bin/true")
    except ServerUnreachable:
        pytest.skip(f"this system does not allow the way called {way}")
    stack.down()
    with psycopg.connect(stack.up_database().database_url) as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS ways (way text)")
        assert connection.execute("INSERT INTO ways VALUES (%s)", [way]).rowcount == 1
    assert stack.home.parent.stat().st_mode & 0o777 == 0o700


def test_with_no_way_left_the_error_names_the_fix(stack, monkeypatch):
    monkeypatch.setattr(account, "WAYS", ("plain",))
    stack.down()
    with pytest.raises(ServerUnreachable, match="ordinary user, or set CRAWLCTL_HOME"):
        stack.up_database()


def test_root_does_not_take_over_another_users_home(tmp_path):
    (tmp_path / "run").mkdir()
    os.chown(tmp_path / "run", 1234, 1234)
    with pytest.raises(ServerUnreachable, match="belongs to user 1234"):
        LocalStack(tmp_path).up()
