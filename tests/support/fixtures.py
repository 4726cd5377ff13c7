"""Fixtures for the scriptable site, the proxy and a closed port."""

import socket
from contextlib import ExitStack

import pytest

from tests.support.proxy import Proxy
from tests.support.site import Site


@pytest.fixture
def make_site():
    """Starts sites, with the arguments of `Site`, that stop when the test ends."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Site(*args, **options))


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def closed_port():
    """It refuses connections, and stays bound so that no other test's server can get it."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.fixture
def make_proxy():
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Proxy(*args, **options))
