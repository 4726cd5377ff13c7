import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.scope import FEW_FOLDERS, Scope, Seeds, folder_of, site_of
from crawlctl.rules.urls import resolve, without_fragment

labels = st.lists(st.sampled_from(["a", "h", "test", "evil", "xh", "a_b"]), min_size=1, max_size=4)


def scope_of(*seeds, **options):
    folders = {site_of(seed): [folder_of(seed)] for seed in seeds}
    return Scope(CrawlOptions(**options), Seeds(folders, [s[: s.index("/", 8)] for s in seeds]))


@given(labels, st.sampled_from(["", "h.test@", "h.test:80@"]), st.booleans(), st.booleans())
def test_scope_is_decided_by_the_labels_of_the_parsed_host(host, login, subdomains, secure):
    url = resolve(f"{'https' if secure else 'http'}://{login}{'.'.join(host)}/h.test/?h.test")
    expected = host == ["h", "test"] or (subdomains and host[-2:] == ["h", "test"])
    scope = scope_of("http://h.test/", subdomains=subdomains)
    assert scope.covers(site_of(without_fragment(url))) == expected


def test_a_seed_on_another_port_allows_that_port_alone():
    scope = scope_of("http://h.test:8080/")
    assert [scope.covers(site) for site in ("h.test:8080", "h.test", "h.test:81")] == [1, 0, 0]


@pytest.mark.parametrize("others", [0, FEW_FOLDERS])
def test_same_path_keeps_to_the_folders_of_few_or_many_seeds(others):
    folders = ["/docs/", "/a/b/", *(f"/{number}/" for number in range(others))]
    scope = Scope(CrawlOptions(), Seeds({"h.test": folders}, ()))
    inside, outside = (
        ["/docs", "/docs/x/y", "/a/b/?q"],
        ["/", "/docsx", "/a/", "/a?/b/", "/x/docs/"],
    )
    for site in ("h.test", "www.h.test"):
        assert [
            p for p in inside + outside if scope.within_seed_folder(f"http://{site}{p}")
        ] == inside
    assert scope.within_seed_folder("http://other.test/x")


@pytest.mark.parametrize(
    ("seed", "url", "gets"),
    [
        ("https://h.test/", "https://h.test/a", True),
        ("https://h.test/", "http://h.test/a", False),
        ("http://h.test/", "https://h.test/a", True),
        ("https://h.test/", "https://a.h.test/", False),
        ("https://h.test/", "https://h.test:8443/", False),
        ("https://h.test/", "https://api.test/", True),
        ("https://h.test/", "http://api.test/", False),
    ],
)
def test_headers_go_only_to_their_hosts_and_never_down_to_http(seed, url, gets):
    assert scope_of(seed, subdomains=True, header_host=["api.test"]).gets_headers(url) == gets
