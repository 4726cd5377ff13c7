"""Fixtures for the scriptable site and the proxy."""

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
def make_proxy():
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Proxy(*args, **options))
