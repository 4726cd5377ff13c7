"""A package manager at work on a private copy of PostgreSQL, while the stack runs from it."""

import os
import shutil

import psycopg
import pytest

from crawlctl.local import programs
from tests.support.crawling import Stack

RESTART = "restart the local stack: run `crawlctl down`, then `crawlctl up`"


@pytest.fixture
def prefix(tmp_path):
    installed = programs.find_postgres(None, tmp_path / "install.log", print).parents[1]
    if not (installed / "lib/plpgsql.so").exists():
        pytest.skip("this PostgreSQL has no folder of its own to copy")
    unneeded = shutil.ignore_patterns("bitcode", "include")
    return shutil.copytree(installed, tmp_path / "copy", symlinks=True, ignore=unneeded)


def replace(file, content):
    draft = shutil.copy(file, file.with_suffix(".dpkg-new"))
    draft.write_bytes(content)
    draft.replace(file)


def test_commands_say_to_restart_the_stack_until_that_is_done(prefix, tmp_path, request):
    program, library = prefix / "bin/postgres", prefix / "lib/plpgsql.so"
    stack = Stack(tmp_path / "home", PATH=f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    request.addfinalizer(stack.__exit__)
    assert RESTART not in stack.run("status").stderr

    working = library.read_bytes()
    replace(library, b"built for another server")
    assert stack.run("status").stderr.count(RESTART) == 1
    stack.sql("DO 'BEGIN END'")  # the server keeps the library that it started with

    library.unlink()
    with pytest.raises(psycopg.errors.UndefinedFile):
        stack.sql("DO 'BEGIN END'")
    assert RESTART in stack.run("up", "--workers", 0).stderr

    library.write_bytes(working)
    stack.run("down")
    assert RESTART not in stack.run("status").stderr
    replace(program, program.read_bytes())
    assert f"({program} has changed)" in stack.run("status").stderr
