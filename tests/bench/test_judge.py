from http.client import HTTPConnection

import pytest

from bench import judge, nginx, sites


@pytest.mark.usefixtures("needs_nginx")
@pytest.mark.parametrize(
    ("requested", "whole", "fault"),
    [
        ([2, 0, 1], True, None),
        ([0, 1], False, None),
        ([0, 1], True, "1 never requested, such as {}/p/2.html"),
        ([0, 1, 1, 2], True, "1 requested more than once, such as {}/p/1.html"),
        ([0, 0], False, "1 requested more than once, such as {}/p/0.html"),
        ([0, 1, 2, 3], True, "1 requested but not in the site, such as {}/p/3.html"),
    ],
)
def test_a_crawl_must_request_each_page_once(tmp_path, requested, whole, fault):
    site = sites.linked_site(tmp_path, 3)
    with nginx.serve(site.root) as server:
        for path in ["/robots.txt", *map(sites.path_of, requested)]:
            connection = HTTPConnection(nginx.LOOPBACK, server.port)
            connection.request("GET", path)
            connection.getresponse().read()
            connection.close()
        hits = server.hits()

    expected = {server.url(path): status for path, status in site.pages.items()}
    faults = [fault.format(server.url(""))] if fault else []
    assert judge.page_faults(hits, expected, whole=whole) == faults


def test_an_error_page_does_not_pass_for_the_page():
    hits = judge.parse_log("10.000 0.000 404 GET a /1\n")

    assert judge.page_faults(hits, {"http://a/1": 200}, whole=True) == [
        "1 answered with the wrong status, such as http://a/1"
    ]


def test_gaps_are_between_arrivals_at_one_origin():
    hits = judge.parse_log(
        "10.100 0.000 200 GET a /quick\n"
        "10.150 0.000 200 GET b /elsewhere\n"
        "11.000 1.000 200 GET a /slow\n"
        "11.050 0.0"
    )

    assert judge.gaps(hits) == [0.1]
