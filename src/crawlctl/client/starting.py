"""Checking what a new crawl is given."""

import re
import ssl
from collections.abc import Iterable
from pathlib import Path

from crawlctl.interrupts import interruptible
from crawlctl.reading.selector_checks import check_selectors
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.urls import origin_of
from crawlctl.store.records import CrawlRow

MAX_CA_BYTES = 1_000_000

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def prepare(options: CrawlOptions) -> CrawlOptions:
    """Check what only the client can, and read files: a worker may be on another machine."""
    check_selectors(options)
    if options.ca_cert:
        options = options.replace(ca_cert=_certificates(options.ca_cert))
    return options


def check_headers_stay_home(earlier: CrawlRow, named: Iterable[str]) -> None:
    """Headers go to the seeds' origins, so new seeds must not inherit them unasked."""
    strangers = {origin_of(url) for url in named} - set(earlier.named_origins)
    if earlier.options.header and strangers:
        raise UsageError(
            f"{earlier.name}'s --header was not meant for {min(strangers)}; "
            "give --header again, or use `crawlctl start`."
        )


def _certificates(path_or_pem: str) -> str:
    """Only the certificates, since a PEM file may hold a private key too."""
    text, name = path_or_pem, "--ca-cert"
    if "-----BEGIN" not in text:
        name += f" {path_or_pem!r}"
        try:
            with interruptible(), Path(path_or_pem).expanduser().open("rb") as file:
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
