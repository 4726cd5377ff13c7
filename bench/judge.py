"""What the server's log says of a crawl: which pages, how often and how far apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

# Not $http_host, from which wget2 leaves the port out.
LOG_FORMAT = "$msec $request_time $status $request_method $host:$server_port $request_uri"


class Hit(NamedTuple):
    arrived: float  # Unix time, to the millisecond
    status: int
    origin: str
    path: str

    @property
    def url(self) -> str:
        return self.origin + self.path


def parse_log(text: str, scheme: str = "http") -> list[Hit]:
    """The GET requests. A line is written as its request ends, so the last may be unfinished."""
    rows = (line.split(" ", 5) for line in text.split("\n")[:-1])
    return [
        Hit(float(ended) - float(took), int(status), f"{scheme}://{host}", path)
        for ended, took, status, method, host, path in rows
        if method == "GET"
    ]


def pages_among(hits: Iterable[Hit]) -> list[Hit]:
    return [hit for hit in hits if hit.path != "/robots.txt"]


def page_faults(hits: Iterable[Hit], expected: Mapping[str, int], *, whole: bool) -> list[str]:
    """How the requests differ from `expected`, a status for each URL. Empty if they do not.

    A crawl that is not `whole` was stopped early, so it may lack pages.
    """
    pages = pages_among(hits)
    times = Counter(hit.url for hit in pages)
    faults = {
        "never requested": expected.keys() - times.keys() if whole else set(),
        "requested but not in the site": times.keys() - expected.keys(),
        "requested more than once": {url for url, count in times.items() if count > 1},
        "answered with the wrong status": {
            hit.url for hit in pages if expected.get(hit.url, hit.status) != hit.status
        },
    }
    return [f"{len(urls):,} {kind}, such as {min(urls)}" for kind, urls in faults.items() if urls]


def gaps(hits: Iterable[Hit]) -> list[float]:
    """The seconds between each request and the one before it to the same origin."""
    arrivals = defaultdict(list)
    for hit in hits:
        arrivals[hit.origin].append(hit.arrived)
    return [
        round(later - earlier, 3)
        for times in arrivals.values()
        for earlier, later in pairwise(sorted(times))
    ]
