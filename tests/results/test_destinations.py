import gzip
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from crawlctl.results import destinations
from crawlctl.results.destinations import binary_file, folder, text_file
from crawlctl.rules.errors import CrawlctlError


def test_a_file_changes_only_once_it_is_whole_and_keeps_its_mode(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    path.chmod(0o600)
    with binary_file(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_text() == "old"
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("destination", [binary_file, folder])
def test_an_interruption_leaves_nothing(tmp_path, destination):
    with pytest.raises(KeyboardInterrupt), destination(tmp_path / "out"):
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == []


def test_a_symbolic_link_stays_one(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with binary_file(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "real").read_text() == "new"


def test_a_fifo_is_written_in_place(tmp_path):
    os.mkfifo(path := tmp_path / "fifo.gz")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(path.read_bytes)
        with text_file(path) as file:
            file.write(b"rows")
    assert gzip.decompress(read.result()) == b"rows"
    assert path.is_fifo()


def test_an_open_descriptor_is_added_to_and_not_replaced(tmp_path):
    with open(tmp_path / "log", "ab", buffering=0) as log:
        log.write(b"before ")
        with binary_file(Path(f"/dev/fd/{log.fileno()}")) as file:
            file.write(b"rows")
    assert (tmp_path / "log").read_text() == "before rows"


def test_an_existing_folder_gets_the_new_files_at_the_end_and_keeps_its_own(tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "mine").write_text("mine")
    with folder(out) as draft:
        (draft / "sub").mkdir()
        (draft / "sub" / "page").write_text("page")
        assert os.listdir(out) == ["mine"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["mine", "out", "page", "sub"]


def test_a_place_that_cannot_be_written_is_explained(tmp_path):
    (tmp_path / "file").touch()
    expected = pytest.raises(CrawlctlError, match=r"cannot be written \(Not a directory\)")
    with expected, binary_file(tmp_path / "file" / "out"):
        pass


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_a_signal_just_as_the_draft_is_made_leaves_nothing(tmp_path, monkeypatch, kind):
    def stopped_open(path, mode):
        open(path, mode).close()
        raise SystemExit

    def stopped_mkdir(path, **options):
        os.mkdir(path)
        raise SystemExit

    monkeypatch.setattr(destinations, "open", stopped_open, raising=False)
    monkeypatch.setattr(Path, "mkdir", stopped_mkdir)
    destination = destinations.binary_file if kind == "file" else destinations.folder
    with pytest.raises(SystemExit), destination(tmp_path / "out"):
        pass
    assert os.listdir(tmp_path) == []
