"""Checking what a new crawl is given, and writing it to PostgreSQL."""

import itertools
import re
import ssl
import time
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from crawlctl.rules.admission import Candidate, UrlKind, identity_of, refusal
from crawlctl.rules.errors import NameInUse, UsageError
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.scope import Scope, Seeds
from crawlctl.rules.urls import host_of, parse_typed, without_fragment
from crawlctl.store import crawls
from crawlctl.store.crawls import Seed
from crawlctl.store.database import Database
from crawlctl.store.records import Offer

MAX_CA_BYTES = 1_000_000

_NAME = re.compile(r"\w[\w.-]{0,99}")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot be a name; use up to 100 letters, digits, dots, dashes and "
            "underscores, like docs-2026."
        )
    return name


def check_url(typed: str) -> str:
    url = parse_typed(typed)
    if without_fragment(url) != url.partition("#")[0]:
        raise UsageError(
            f"{without_fragment(url)} was given with a user name or password, which would show "
            "in every export; send it with --header 'Authorization: Basic ...' instead."
        )
    return url


def prepare(options: CrawlOptions) -> CrawlOptions:
    """Check what only the client can, and read files: a worker may be on another machine."""
    if options.extract:
        from crawlctl.web.fields import check_fields

        check_fields(options.extract)
    if options.ca_cert:
        options = options.replace(ca_cert=_certificates(options.ca_cert))
    return options


async def create(
    database: Database,
    name: str | None,
    options: CrawlOptions,
    named: Iterable[str],
    listed: Iterable[str] = (),
    previous_id: int | None = None,
) -> int:
    """`named` and `listed` are resolved URLs. Without a name, the first seed's host gives one."""
    seeds = _seeds(options, named, listed)
    if (first := next(seeds, None)) is None:
        raise UsageError("There is nothing to crawl; give a URL or --seeds FILE.")
    seeds = itertools.chain([first], seeds)
    while True:
        chosen = name or await _free_name(database, first.url)
        try:
            return await crawls.create(database, chosen, options, seeds, previous_id)
        except NameInUse:
            if name:
                raise


def _seeds(options: CrawlOptions, named: Iterable[str], listed: Iterable[str]) -> Iterator[Seed]:
    identity, year = identity_of(options), time.gmtime().tm_year
    # A seed's host is in scope because it is a seed's.
    everywhere = Scope(options.replace(any_host=True), Seeds({}, ()))
    for urls, is_named in ((named, True), (listed, False)):
        for typed in urls:
            url = identity.normalize(typed)
            refused = refusal(Candidate(url, UrlKind.PAGE, 0), options, everywhere, year)
            offer = Offer(
                key=identity.key(url),
                url=url,
                original_url=None if typed == url else typed,
                kind=UrlKind.PAGE,
                depth=0,
                hops=0,
                found_on=None,
                reason=refused and refused.reason,
                detail=refused and refused.detail,
                query_path=None,
            )
            yield Seed(typed, is_named, offer)


async def _free_name(database: Database, url: str) -> str:
    stem = re.sub(r"[^\w.-]+", "-", host_of(url).removeprefix("www.")).strip(".-")[:90] or "crawl"
    return first_free(stem, await crawls.names_starting(database, stem))


def first_free(stem: str, taken: Container[str]) -> str:
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if name not in taken)


def _certificates(path_or_pem: str) -> str:
    """Only the certificates, since a PEM file may hold a private key too."""
    text, name = path_or_pem, "--ca-cert"
    if "-----BEGIN" not in text:
        name += f" {path_or_pem!r}"
        try:
            with Path(path_or_pem).expanduser().open("rb") as file:
                content = file.read(MAX_CA_BYTES + 1)
        except OSError as error:
            raise UsageError(f"{name} cannot be read ({error.strerror}); check the path.") from None
        if len(content) > MAX_CA_BYTES:
            raise UsageError(f"{name} is over 1 MB; give only the CAs that you need.")
        text = content.replace(b"\0", b"").decode("ascii", "ignore")  # UTF-16 too
    pem = "\n".join(_CERTIFICATE.findall(text))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise UsageError(
            f"{name} holds no valid PEM certificate; convert it with `openssl x509 -outform PEM`."
        ) from None
    return pem
