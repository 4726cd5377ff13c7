import pytest

from tests.support.crawling import Stack
from tests.support.object_store import S3Server, StoreLink, needs_weed


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    needs_weed()
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="module")
def link(s3):
    with StoreLink(s3) as link:
        yield link


@pytest.fixture(scope="module")
def own_stack(link, tmp_path_factory):
    """It is brought up with no settings for the store, as by a user who comes to it later."""
    with Stack(tmp_path_factory.mktemp("store") / "home", workers=1) as stack:
        yield stack


@pytest.fixture
def stack(own_stack, link, monkeypatch):
    """Both its commands and its client have the store."""
    for name, value in link.environment.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setitem(own_stack.environment, name, value)
    yield own_stack
    own_stack.tidy()
