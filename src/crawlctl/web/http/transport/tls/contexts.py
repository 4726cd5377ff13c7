"""What a handshake offers, trusts and shows."""

import os
import secrets
import ssl
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crawlctl.web.http.transport.tls.names import covers

HOSTNAME_MISMATCH = 62  # OpenSSL's code for it

# Python's own suites, less Diffie-Hellman, and then the old ones that Chromium still offers.
_SUITES = (
    "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA256:ECDHE+AES+SHA384:{dhe}ECDHE+AES+SHA1:"
    "AES128-GCM-SHA256:AES256-GCM-SHA384:AES128-SHA:AES256-SHA:!aNULL:!aDSS:!PSK"
)
_USUAL_SUITES = "@SECLEVEL=2:" + _SUITES.format(dhe="DHE+AESGCM:DHE+AES+SHA256:")
# Level 1 admits 1024-bit RSA, as Chromium does. It would admit Diffie-Hellman as weak, too.
_SUITES_FOR_SMALL_KEYS = "@SECLEVEL=1:" + _SUITES.format(dhe="")
_OP_LEGACY_SERVER_CONNECT = 0x4  # `ssl` names it from Python 3.12


@dataclass(frozen=True, slots=True)
class TlsSettings:
    ca_pem: str | None = None
    insecure: bool = False
    client_pem: str | None = field(default=None, repr=False)
    http2: bool = False

    # These are turned on for one server, once a handshake has failed for want of them.
    small_keys: bool = False
    browser_names: bool = False  # `covers` checks the name, in place of OpenSSL
    intermediates: tuple[bytes, ...] = ()  # DER; each has passed `is_intermediate`


def new_context(settings: TlsSettings) -> ssl.SSLContext:
    """Slow, since it reads the system's CAs."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.sslobject_class = _Handshaker
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= _OP_LEGACY_SERVER_CONNECT  # servers without secure renegotiation
    context.set_ciphers(_SUITES_FOR_SMALL_KEYS if settings.small_keys else _USUAL_SUITES)
    context.set_alpn_protocols(["h2" if settings.http2 else "http/1.1"])
    if key_log := os.environ.get("SSLKEYLOGFILE"):
        context.keylog_filename = key_log
    if settings.client_pem:
        _load_client_certificate(context, settings.client_pem)
        context.post_handshake_auth = not settings.http2  # which forbids it (RFC 8740)

    context.check_hostname = not (settings.insecure or settings.browser_names)
    if settings.insecure:
        context.verify_mode = ssl.CERT_NONE
        return context
    _load_trusted(context, settings.ca_pem)
    if settings.intermediates:
        # Python can add them only to the trusted store. There they stay mere links of a chain, as
        # long as this flag is off and none is self-signed.
        context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=b"".join(settings.intermediates))
    else:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # --ca-cert need not be a root
    return context


def is_intermediate(der: bytes) -> bool:
    """Whether it is a CA's certificate that OpenSSL could not take for a root.

    OpenSSL trusts whatever in its store names itself as its issuer. So the names are decoded by
    OpenSSL, and compared more loosely than it does: with no case, spaces, order or field types.
    """
    store = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        store.load_verify_locations(cadata=der)
        (certificate,) = store.get_ca_certs()
    except (ssl.SSLError, ValueError):
        return False
    return _loosely(certificate["subject"]) != _loosely(certificate["issuer"])


def chain_sent(error: ssl.SSLError) -> list[bytes]:
    """The certificates that the server had sent when a handshake failed, in DER, its own first."""
    return getattr(error, "chain_sent", [])


class _Handshaker(ssl.SSLObject):
    """Checks the name where OpenSSL does not, and notes the server's chain on a failure."""

    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            raise
        except ssl.SSLError as error:
            vars(error)["chain_sent"] = self._chain()
            raise
        if self.context.check_hostname or self.context.verify_mode == ssl.CERT_NONE:
            return
        if not covers(self.getpeercert(binary_form=True) or b"", self.server_hostname or ""):
            mismatch = ssl.SSLCertVerificationError()
            mismatch.verify_code, mismatch.verify_message = HOSTNAME_MISMATCH, "Hostname mismatch"
            raise mismatch

    def _chain(self) -> list[bytes]:
        with suppress(TypeError):  # Python 3.13.0 raises it when there is no chain
            if public := getattr(self, "get_unverified_chain", None):
                return list(public())
            # Python 3.11 and 3.12 have the same method one layer down.
            chain = vars(self)["_sslobj"].get_unverified_chain() or []
            return [ssl.PEM_cert_to_DER_cert(each.public_bytes()) for each in chain]
        return []


def _load_trusted(context: ssl.SSLContext, ca_pem: str | None) -> None:
    context.load_default_certs()
    paths = ssl.get_default_verify_paths()
    if os.environ.get("SSL_CERT_FILE"):  # OpenSSL reads it in place of the system's file
        with suppress(OSError):
            context.load_verify_locations(paths.openssl_cafile)
    # A folder's CAs are not counted, because OpenSSL reads each only when it needs it.
    has_folder = paths.capath and any(Path(paths.capath).glob("*.0"))
    if not (has_folder or context.cert_store_stats()["x509"]):
        import certifi

        context.load_verify_locations(certifi.where())
    if ca_pem:
        # Bundles have comments in any script, and `cadata` must be ASCII.
        context.load_verify_locations(cadata=ca_pem.encode("ascii", "ignore").decode())


def _load_client_certificate(context: ssl.SSLContext, pem: str) -> None:
    """Python reads a key only from a file, so it gets one under a password that is not kept."""
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization

    password = secrets.token_hex().encode()
    encoding = serialization.Encoding.PEM
    chain = [each.public_bytes(encoding) for each in x509.load_pem_x509_certificates(pem.encode())]
    locked_key = serialization.load_pem_private_key(pem.encode(), None).private_bytes(
        encoding, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password)
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "client.pem")
        path.write_bytes(b"".join([*chain, locked_key]))
        context.load_cert_chain(path, password=password)


def _loosely(name: Any) -> list[str]:
    return sorted("".join(value.casefold().split()) for part in name for _, value in part)
