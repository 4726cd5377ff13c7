import pytest

from crawlctl.local import programs
from crawlctl.rules.errors import ServerUnreachable


@pytest.fixture
def find(tmp_path, monkeypatch, closed_port):
    """Looks for PostgreSQL on a machine that has only tmp_path, and no network."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CRAWLCTL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(programs, "POSTGRES_FOLDERS", (f"{tmp_path}/*/bin",))
    monkeypatch.setenv("CRAWLCTL_CONDA_CHANNEL", f"http://127.0.0.1:{closed_port}/channel")
    return lambda major: programs.find_postgres(major, tmp_path / "install.log", print)


def pretend_postgres(folder, version):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/initdb").touch()
    program = folder / "bin/postgres"
    program.write_text(f"#!/bin/sh\necho 'postgres (PostgreSQL) {version}'\n")
    program.chmod(0o755)
    return program


def test_too_old_a_version_is_passed_over(find, tmp_path):
    pretend_postgres(tmp_path / "z", "14.9")
    fit = pretend_postgres(tmp_path / "a", "15.1")
    assert find(None) == fit


def test_existing_data_keeps_its_major_version(find, tmp_path):
    older = pretend_postgres(tmp_path / "16", "16.4")
    newer = pretend_postgres(tmp_path / "17", "17.2")
    assert (find(16), find(None)) == (older, newer)


def test_a_whole_install_is_used_offline(find, tmp_path):
    program = pretend_postgres(tmp_path / "cache/postgresql-16", "16.4")
    (tmp_path / "cache/postgresql-16" / programs.COMPLETE).touch()
    assert find(16) == program


def test_half_an_install_is_discarded_and_being_offline_is_explained(find, tmp_path):
    half = pretend_postgres(tmp_path / "cache/postgresql-18", "18.1")
    with pytest.raises(ServerUnreachable, match=r"PostgreSQL 18 .*Check the network.*install\.log"):
        find(None)
    assert not half.exists()
