import statistics

from warcio.archiveiterator import ArchiveIterator

from tests.support.proxy import SocksProxy
from tests.web.http2_site import Http2Site
from tests.web.pki import issue, serving


def test_a_site_with_every_hurdle_is_crawled_at_its_pace_and_archived(stack, tmp_path):
    root = issue(None)
    client = issue(root, "ann.test")
    for name, text in {"ca": root.pem, "cert": client.pem, "key": client.key_pem}.items():
        (tmp_path / name).write_text(text)
    paths = ["/", *(f"/{number}" for number in range(6))]
    tls = serving(issue(root, "127.0.0.1"), clients=root)
    with Http2Site(tls=tls, requests_per_connection=3) as site, SocksProxy("u", "p") as socks:
        for path in paths:
            site.page(path, paths)
        status = stack.json(
            *("start", site.url(), "--delay", 0.1, "--proxy", socks.url()),
            *("--ca-cert", tmp_path / "ca"),
            *("--client-cert", tmp_path / "cert", "--client-key", tmp_path / "key"),
        )
    assert sorted(site.targets()) == paths
    # The proxy is a thread of this test. Each time that it is late, the next gap looks shorter.
    assert statistics.median(site.gaps()) >= 0.095
    assert len(socks.log) == site.connections

    stack.run("export", status["name"], "-o", tmp_path / "site.warc.gz")
    with (tmp_path / "site.warc.gz").open("rb") as file:
        answers = {
            record.rec_headers["WARC-Target-URI"]: (
                record.rec_headers["WARC-Protocol"],
                record.http_headers.get_statuscode(),
            )
            for record in ArchiveIterator(file, verify_http=True, check_digests="raise")
            if record.rec_type == "response"
        }
    assert answers.items() >= {site.url(path): ("h2", "200") for path in paths}.items()
