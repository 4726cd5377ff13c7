import asyncio
import socket

import httpx
import pytest

from crawlctl.local.home import free_port
from crawlctl.rules.errors import UsageError
from crawlctl.worker.metrics import serving
from crawlctl.worker.page_server import Reply, serving_pages


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
async def client(port):
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        yield client


async def test_health_is_served_and_other_paths_are_not(client, port, capfd):
    problems = iter([None, None, "It is stopping."])
    async with serving("127.0.0.1", port, None, "", lambda: next(problems)):
        answers = [await client.get("/healthz?a=b"), await client.head("/healthz")]
        answers += [await client.get("/healthz"), await client.get("/other")]
    assert [(answer.status_code, answer.text) for answer in answers] == [
        (200, "ok\n"),
        (200, ""),
        (503, "It is stopping.\n"),
        (404, "not found\n"),
    ]
    assert capfd.readouterr().err == ""
    with pytest.raises(httpx.ConnectError):
        await client.get("/healthz")


async def test_a_stuck_loop_fails_its_health_check(client, port):
    async with serving("127.0.0.1", port, None, "", lambda: None):
        with pytest.raises(httpx.ReadTimeout):  # this call blocks the loop
            httpx.get(f"http://127.0.0.1:{port}/healthz", timeout=0.2, trust_env=False)
        assert (await client.get("/healthz")).status_code == 200


async def test_a_port_in_use_is_a_usage_error(port):
    with socket.create_server(("127.0.0.1", port)), pytest.raises(UsageError, match="in use"):
        async with serving("127.0.0.1", port, None, "", lambda: None):
            pass


async def test_a_page_that_fails_or_hangs_holds_up_neither_others_nor_the_stop(
    client, port, caplog
):
    async def hangs():
        began.set()
        await asyncio.Future()

    async def fails():
        raise ZeroDivisionError

    async def works():
        return Reply(b"fine")

    began = asyncio.Event()
    with serving_pages("127.0.0.1", port, {"/hangs": hangs, "/fails": fails, "/works": works}):
        hanging = asyncio.create_task(client.get("/hangs"))
        await began.wait()
        assert (await client.get("/fails")).status_code == 500
        assert (await client.get("/works")).text == "fine"
    assert (await hanging).status_code == 503
    assert "ZeroDivisionError" in caplog.text
