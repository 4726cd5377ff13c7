import asyncio
import json
from contextlib import suppress

from tests.support.site import authority, tls_context


async def test_temporal_is_reached_over_tls_by_the_sdks_own_settings(stack, site, tmp_path):
    host, port = stack.info.temporal_address.split(":")
    sent = bytearray()  # by the client alone: an HTTP/2 server may speak first

    async def copy(reader, writer, log):
        with suppress(OSError):
            while data := await reader.read(65536):
                log += data
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        server_reader, server_writer = await asyncio.open_connection(host, port)
        await asyncio.gather(
            copy(reader, server_writer, sent), copy(server_reader, writer, bytearray())
        )

    context = tls_context("temporal.test")
    context.set_alpn_protocols(["h2"])
    authority().cert_pem.write_to_path(tmp_path / "ca.pem")
    async with await asyncio.start_server(relay, host, 0, ssl=context) as server:
        settings = stack.own_servers() | {
            "TEMPORAL_ADDRESS": f"{host}:{server.sockets[0].getsockname()[1]}",
            "TEMPORAL_TLS_SERVER_NAME": "temporal.test",
        }
        command = "start", site.page("/"), "--delay", 0, "--json"
        untrusted = await asyncio.to_thread(stack.run, *command, status=3, **settings)
        assert "certificate" in untrusted.stderr
        settings["TEMPORAL_TLS_SERVER_CA_CERT_PATH"] = str(tmp_path / "ca.pem")
        done = await asyncio.to_thread(stack.run, *command, **settings)
    assert json.loads(done.stdout)["counts"]["fetched"] == 1
    assert sent.startswith(b"PRI * HTTP/2.0")
