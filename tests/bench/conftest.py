import sys

import pytest

from bench import Unavailable
from bench.nginx import find_nginx


@pytest.fixture
def needs_nginx():
    if sys.platform != "linux":
        pytest.skip("the benchmark needs Linux")
    try:
        find_nginx()
    except Unavailable as reason:
        pytest.skip(str(reason))
