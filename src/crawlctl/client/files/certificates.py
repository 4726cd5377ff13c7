"""Reading --ca-cert, --client-cert and --client-key, whose content is stored with the crawl."""

import base64
import re
import ssl
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from crawlctl.interrupts import interruptible
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

MAX_FILE_BYTES = 1_000_000
MAX_CLIENT_BLOCKS = 32  # certificates and keys, in a client's file

_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----((?:[^-]|-(?!-))*+)-----END \1-----")
_NOT_BASE64 = re.compile(r"\\[nr]|[^A-Za-z0-9+/]")  # with line breaks as JSON writes them
_PKCS12_START = re.compile(rb"\x30(?:\x80|\x82..|\x83...)\x02\x01\x03\x30", re.DOTALL)


@dataclass(slots=True)
class _Content:
    name: str  # the flag and the path, for messages
    certificates: list[bytes] = field(default_factory=list)  # DER, as the keys are
    keys: list[bytes] = field(default_factory=list, repr=False)
    unlock_command: str | None = None  # if something in it needs a password


def with_certificates(options: CrawlOptions) -> CrawlOptions:
    """With PEM text in place of each path, and the client's key beside its certificate."""
    if options.client_key and not options.client_cert:
        raise UsageError("--client-key needs its certificate; pass that as --client-cert.")
    return options.replace(
        ca_cert=options.ca_cert and _authorities(options.ca_cert),
        client_cert=options.client_cert and _identity(options.client_cert, options.client_key),
        client_key=None,
    )


def _authorities(path_or_pem: str) -> str:
    """Only the certificates, since a file may hold a private key too."""
    content = _read("--ca-cert", path_or_pem)
    pem = _pem(content.certificates).strip()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise _no_certificate(content) from None
    return pem


def _identity(certificate: str, key: str | None) -> str:
    """The certificate that the key belongs to, then any others, then the key."""
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    from crawlctl.web.http.transport.tls.contexts import TlsSettings, new_context

    files = [_read("--client-cert", certificate), *([_read("--client-key", key)] if key else [])]
    for file in files:
        if len(file.certificates) + len(file.keys) > MAX_CLIENT_BLOCKS:
            raise UsageError(
                f"{file.name} holds over {MAX_CLIENT_BLOCKS} certificates and keys; "
                "give only your own, with its intermediates."
            )
    chain = list(dict.fromkeys(der for file in files for der in file.certificates))
    own, private_key = _pair(files, chain)
    pem = _pem([own, *(der for der in chain if der != own)])
    pem += private_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    try:
        new_context(TlsSettings(insecure=True, client_pem=pem))  # as each worker will
    except ssl.SSLError as error:
        problem = (error.reason or "unknown error").replace("_", " ").lower()
        raise UsageError(
            f"{files[0].name} cannot be used for TLS ({problem}); get one that is signed with "
            "SHA-256, for an elliptic-curve key or an RSA key of 2,048 bits or more."
        ) from None
    return pem


def _pair(files: list[_Content], chain: list[bytes]) -> tuple[bytes, "PrivateKeyTypes"]:
    """A certificate and its key, from whichever file holds each."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm

    keys = [key for file in files for der in file.keys if (key := _private_key(der, file))]
    try:
        public_keys = [x509.load_der_x509_certificate(der).public_key() for der in chain]
    except (ValueError, x509.InvalidVersion, UnsupportedAlgorithm):
        raise _no_certificate(files[0]) from None
    for der, public_key in zip(chain, public_keys, strict=True):
        for key in keys:
            if key.public_key() == public_key:
                return der, key

    first, last = files[0], files[-1]
    if locked := next((file for file in files if file.unlock_command), None):
        raise _locked(locked)
    if not chain:
        raise _no_certificate(first)
    if keys:
        raise UsageError(
            f"The key in {last.name} does not belong to the certificate in {first.name}; "
            "give the key that the certificate was issued for."
        )
    fix = "pass its file as --client-key" if last is first else "give the key in PEM or DER"
    raise UsageError(f"{last.name} holds no valid private key; {fix}.")


def _private_key(der: bytes, source: _Content) -> "PrivateKeyTypes | None":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_der_private_key

    try:
        return load_der_private_key(der, password=None)
    except TypeError:
        source.unlock_command = "openssl pkey -in FILE -out key.pem"
    except (ValueError, UnsupportedAlgorithm):
        pass
    return None


def _read(flag: str, path_or_pem: str) -> _Content:
    if "-----BEGIN" in path_or_pem:
        content, raw = _Content(flag), path_or_pem.encode("ascii", "ignore")
    else:
        is_path = len(path_or_pem) < 150 or "." in path_or_pem  # or else perhaps a bare key
        content = _Content(f"{flag} {path_or_pem!r}" if is_path else flag)
        raw = _file_bytes(path_or_pem, content.name)
    text = raw.replace(b"\0", b"").decode("ascii", "ignore")  # UTF-16 too
    if "-----BEGIN" in text:
        _add_pem(content, text)
    else:
        _add_binary(content, raw)
    return content


def _file_bytes(path: str, name: str) -> bytes:
    try:
        with interruptible(), Path(path).expanduser().open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except (OSError, RuntimeError, ValueError) as error:  # also an unknown ~user, or a NUL
        problem = getattr(error, "strerror", None) or "no such path"
        raise UsageError(f"{name} cannot be read ({problem}); check the path.") from None
    if not raw.strip():
        raise UsageError(f"{name} is empty; check the path.")
    if len(raw) > MAX_FILE_BYTES:
        raise UsageError(f"{name} is over 1 MB; give only the certificates that you need.")
    return raw


def _add_pem(content: _Content, text: str) -> None:
    for label, body in _BLOCK.findall(text):
        if "ENCRYPTED" in body:  # the header of OpenSSL's older format
            content.unlock_command = "openssl pkey -in FILE -out key.pem"
            continue
        try:
            der = base64.b64decode(_NOT_BASE64.sub("", body) + "==")
        except ValueError:
            der = b"damaged"  # it is refused with the rest, and not passed over
        if label in ("CERTIFICATE", "X509 CERTIFICATE"):
            content.certificates.append(der)
        elif label.endswith("PRIVATE KEY"):
            content.keys.append(der)
        elif label == "PKCS7":
            _add_binary(content, der)


def _add_binary(content: _Content, der: bytes) -> None:
    """A certificate or key in DER, a PKCS#7 bundle (.p7b), or PKCS#12 (.p12, .pfx)."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs7, pkcs12

    unreadable = (ValueError, x509.InvalidVersion, UnsupportedAlgorithm)
    found: list[x509.Certificate] = []
    with warnings.catch_warnings(action="ignore"):  # of BER, which Windows and Java write
        with suppress(*unreadable):
            found = [x509.load_der_x509_certificate(der)]
        with suppress(*unreadable):
            found = pkcs7.load_der_pkcs7_certificates(der)
        if _PKCS12_START.match(der):
            try:
                key, own, others = pkcs12.load_key_and_certificates(der, password=None)
            except unreadable:
                content.unlock_command = "openssl pkcs12 -in FILE -nodes -out client.pem"
                return
            found = [own, *others] if own else others
            if key:
                plain = serialization.NoEncryption()
                content.keys.append(key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, plain))
    content.certificates += [each.public_bytes(Encoding.DER) for each in found]
    if not found:
        content.keys.append(der)


def _pem(certificates: list[bytes]) -> str:
    return "".join(map(ssl.DER_cert_to_PEM_cert, certificates))


def _locked(content: _Content) -> UsageError:
    return UsageError(
        f"{content.name} is protected by a password; "
        f"give a copy without one, made by `{content.unlock_command}`."
    )


def _no_certificate(content: _Content) -> UsageError:
    if content.unlock_command and not content.certificates:
        return _locked(content)
    return UsageError(
        f"{content.name} holds no valid PEM certificate, nor one in DER; "
        "convert it with `openssl x509 -in FILE -out cert.pem`."
    )
