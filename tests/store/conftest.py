import itertools
from contextlib import ExitStack

import pytest

_numbers = itertools.count()


@pytest.fixture(scope="module")
def make_database(shared_stack):
    """Makes empty databases, and gives their URLs."""
    with ExitStack() as drops:

        def make():
            name = f"empty_{next(_numbers)}"
            shared_stack.sql(f"CREATE DATABASE {name}")
            drops.callback(shared_stack.sql, f"DROP DATABASE {name} WITH (FORCE)")
            return f"{shared_stack.info.database_url.rpartition('/')[0]}/{name}"

        yield make
