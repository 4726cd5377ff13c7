"""Which hosts and paths a crawl covers, and which hosts it trusts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from crawlctl.rules.access.credentials import Credentials
from crawlctl.rules.fragments import route_in_path
from crawlctl.rules.globs import Globs, globs_of
from crawlctl.rules.options import CrawlOptions, Edition
from crawlctl.rules.requests import Spider
from crawlctl.rules.urls import host_of, path_of

FEW_FOLDERS = 100  # so many are tried one by one

_IP_ADDRESS = re.compile(r"[0-9.:]+|\[.*")  # with any port


def site_of(url: str) -> str:
    """The host, with its port unless that is a default one. It stands for http and https."""
    return url.split("/", 3)[2]


def folder_of(url: str) -> str:
    """What --same-path keeps to: up to the last slash, but a bare `/docs` is itself a folder."""
    folder, _, last = _page_path(url).rpartition("/")
    return f"{folder}/" if folder or not last or "." in last else f"/{last}/"


def www_twin(site: str) -> str:
    return site.removeprefix("www.") if site.startswith("www.") else f"www.{site}"


def twin_url(url: str) -> str:
    scheme, _, site, rest = url.split("/", 3)
    return f"{scheme}//{www_twin(site)}/{rest}"


def is_in_folder(url: str, folder: str) -> bool:
    """`folder` is from `Scope.moved_folder`."""
    return _place(site_of(url), _page_path(url) + "/").startswith(folder)


def _page_path(url: str) -> str:
    """A route goes on from the path, so that an app's routes lie in folders too."""
    return path_of(route_in_path(url) if "#" in url else url)


def _place(site: str, path: str) -> str:
    return site.removeprefix("www.") + path


@dataclass(frozen=True)
class Seeds:
    """What the scope needs to know of a crawl's seeds."""

    folders: Mapping[str, Sequence[str]]  # by site
    named_origins: Sequence[str]  # of the seeds that were arguments, not lines of a file
    _folder_sets: dict[str, frozenset[str]] = field(default_factory=dict, init=False, compare=False)

    def has_folder_of(self, site: str, path: str) -> bool:
        """Whether the path lies in a folder of the site, which may have a million."""
        folders = self.folders[site]
        if len(folders) <= FEW_FOLDERS:
            return path.startswith(tuple(folders))
        if site not in self._folder_sets:
            self._folder_sets[site] = frozenset(folders)
        known = self._folder_sets[site]
        return any(path[: slash.end()] in known for slash in re.finditer("/", path))


class Scope:
    def __init__(self, options: CrawlOptions, seeds: Seeds, spider: Spider | None = None) -> None:
        self.credentials = Credentials(options, spider)
        self._options = options
        self._seeds = seeds
        self._folders = seeds.folders
        self._allowed = frozenset(options.allow_host)
        self._header_hosts = frozenset(options.header_host)
        self._named_origins = frozenset(seeds.named_origins)
        self._trusted_hosts = _hosts(options.allow_host) | set(map(host_of, seeds.named_origins))
        self.is_whole_site = options.edition >= Edition.WHOLE_SITE
        if self.is_whole_site:  # whoever could point one at a private address could the other
            self._trusted_hosts |= {www_twin(host_of(origin)) for origin in seeds.named_origins}
        if options.login:
            self._trusted_hosts.add(host_of(options.login))

    @cached_property
    def included(self) -> Globs:
        return globs_of(self._options.include)

    @cached_property
    def excluded(self) -> Globs:
        return globs_of(self._options.exclude)

    def covers(self, site: str) -> bool:
        return self._options.any_host or self._is_listed(site) or self._is_subdomain(site)

    def keeps_route(self, url: str) -> bool:
        """Whether a route counts in a link to this page. Not if the link is only checked."""
        if not self._options.hash_routes:
            return False
        site = site_of(url)
        return not self._options.check_links or self.covers(site) or self.is_seed_twin(site)

    def is_own(self, url: str) -> bool:
        """Whether it is on a site that the user has named, and so may be logged in to."""
        site = site_of(url)
        return self.is_seed_site(url) or site in self._allowed or self._is_subdomain(site)

    def is_seed_site(self, url: str) -> bool:
        """Or one that --header-host has put on a level with them."""
        site = site_of(url)
        return site in self._folders or self.gets_headers(url) or self.is_seed_twin(site)

    @property
    def named_origins(self) -> Sequence[str]:
        return self._seeds.named_origins

    def is_seed_twin(self, site: str) -> bool:
        return www_twin(site) in self._folders

    def within_seed_folder(self, url: str) -> bool:
        site = site_of(url)
        if site not in self._folders:
            site = www_twin(site)
        path = _page_path(url) + "/"
        return site not in self._folders or self._seeds.has_folder_of(site, path)

    def is_one_with_twin(self, site: str) -> bool:
        """Whether it and its www twin are one site. They are two if the user has named both."""
        if not self.is_whole_site or _IP_ADDRESS.fullmatch(site):
            return False
        twin = www_twin(site)
        if site in self._folders:
            return not self._is_listed(twin)
        return twin in self._folders and site not in self._allowed

    def moved_folder(self, landing: str) -> str | None:
        """What --same-path takes in too, once a seed has led to this page.

        None if that would take in the seed's own folder, as after a redirect to the home page.
        """
        if not self._options.hash_routes:
            landing = landing.partition("#")[0]
        if not (self.is_whole_site and self._options.same_path) or self.within_seed_folder(landing):
            return None
        site, path, folder = site_of(landing), _page_path(landing) + "/", folder_of(landing)
        given = (self._folders.get(site) or self._folders[www_twin(site)])[:FEW_FOLDERS]
        for name in ("/" + each.rsplit("/", 2)[1] + "/" for each in given):
            if name in path:  # from /docs/ to /en/docs/intro/, the folder is /en/docs/
                folder = path[: path.index(name) + len(name)]
                break
        return None if any(each.startswith(folder) for each in given) else _place(site, folder)

    def may_be_private(self, url: str) -> bool:
        return self._options.allow_private or host_of(url) in self._trusted_hosts

    def gets_headers(self, url: str) -> bool:
        """Whether --header goes with a request: up from http to https, never down."""
        site = site_of(url)
        if f"http://{site}" in self._named_origins:
            return True
        if f"https://{site}" in self._named_origins:
            return url.startswith("https:")
        if site not in self._header_hosts:
            return False
        all_secure = bool(self._named_origins) and all(
            origin.startswith("https:") for origin in self._named_origins
        )
        return url.startswith("https:") or not all_secure

    def _is_listed(self, site: str) -> bool:
        return site in self._folders or site in self._allowed

    def _is_subdomain(self, site: str) -> bool:
        return self._options.subdomains and any(
            self._is_listed(site[dot.end() :]) for dot in re.finditer(r"\.", site)
        )


def _hosts(sites: Iterable[str]) -> set[str]:
    return {host_of(f"http://{site}/") for site in sites}
