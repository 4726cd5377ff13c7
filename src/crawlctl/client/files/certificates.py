"""Reading --ca-cert and --client-cert, whose content is stored with the crawl."""

import re
import ssl
from pathlib import Path

from crawlctl.interrupts import interruptible
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions

MAX_CA_BYTES = 1_000_000

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def with_certificates(options: CrawlOptions) -> CrawlOptions:
    """With PEM text in place of each path."""
    return options.replace(ca_cert=options.ca_cert and _certificates(options.ca_cert))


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
