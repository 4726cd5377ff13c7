"""Naming a store, and a folder as one. These need no server."""

import socket
import sys

import pytest

from crawlctl.rules.body_store import SETTING, chosen_store
from crawlctl.rules.errors import BodyStoreUnavailable, UsageError
from crawlctl.store import objects, packs
from crawlctl.store.objects import Folder, folder_at, new_folder
from crawlctl.store.packs import Pack


@pytest.mark.parametrize(
    "url", ["s3://b", "s3://my.bucket/a/b", "gs://b/p", "az://container/p", "file:///srv/my bodies"]
)
def test_a_store_is_taken_without_its_last_slash(url):
    assert chosen_store({SETTING: f"{url}/"}) == url


@pytest.mark.parametrize(
    "url",
    [
        *("s3://key:hush@bucket", "s3://bucket/p?token=hush", "s3://", "https://hush.test/bucket"),
        *("/hush", "file://hush/folder", "file:///", "s3://b/../hush", "s3://b//hush", "s3://b/\0"),
    ],
)
def test_a_bad_store_is_refused_and_not_quoted(url):
    with pytest.raises(UsageError, match="set it like s3://bucket/prefix") as raised:
        chosen_store({SETTING: url})
    assert "hush" not in str(raised.value)


def test_an_empty_setting_means_postgresql():
    assert chosen_store({SETTING: ""}) is chosen_store({}) is None


async def test_with_no_credentials_no_client_is_made(monkeypatch):
    monkeypatch.setattr(objects, "_connect", lambda *_: pytest.fail("it made a client"))
    monkeypatch.setenv("AWS_CA_BUNDLE", "ca.pem")
    with pytest.raises(BodyStoreUnavailable, match="set AWS_ACCESS_KEY_ID"):
        await Folder("s3://bucket/crawl").check()


async def test_a_store_that_never_answers_is_given_up(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        monkeypatch.setattr(objects, "PATIENCE", 1)
        with pytest.raises(BodyStoreUnavailable, match="it does not answer"):
            await Folder("s3://bucket/crawl").write("pack", b"1")


async def test_without_the_library_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "obstore.exceptions", None)
    with pytest.raises(BodyStoreUnavailable, match=r"\[object-storage\]"):
        await Folder(f"{tmp_path.as_uri()}/crawl").check()


async def test_a_folder_that_only_looks_the_same_is_refused(tmp_path):
    with pytest.raises(BodyStoreUnavailable, match="it lacks elsewhere/crawl"):
        await Folder(f"{tmp_path.as_uri()}/elsewhere").check()
    assert list(tmp_path.iterdir()) == []


async def test_a_damaged_pack_is_named(tmp_path):
    async with new_folder((tmp_path / "new folder").as_uri()) as url:
        pack = Pack.of(1, [], {b"hash": b"no frame of zstd"})
        await folder_at(url).write(pack.name, pack.data)
    (frame,) = await packs.read([(url, pack.bodies[b"hash"])])
    with pytest.raises(BodyStoreUnavailable, match=f"{pack.name} is damaged"):
        frame.content()


def test_a_crawl_in_a_folder_leaves_it_empty_at_the_end(shared_stack, site, tmp_path):
    stack, setting = shared_stack, {SETTING: tmp_path.as_uri()}
    start = "start", site.page("/", title="In a folder"), "--name", "in-a-folder", "--delay", 0
    stack.run(*start, **setting)
    stack.run(*start, status=2, **setting)
    (folder,) = tmp_path.iterdir()
    assert len(list(folder.iterdir())) == 2
    assert b"In a folder" in stack.client.crawl("in-a-folder").body(site.url())
    stack.run("delete", "in-a-folder", "--yes")
    assert list(tmp_path.iterdir()) == []
    stack.tidy()
