"""Certificates of any shape, and servers' contexts that send exactly the chain they are given."""

import itertools
import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

_numbers = itertools.count()


@dataclass
class Issued:
    certificate: x509.Certificate
    key: object

    @property
    def der(self):
        return self.certificate.public_bytes(Encoding.DER)

    @property
    def pem(self):
        return self.certificate.public_bytes(Encoding.PEM).decode()

    @property
    def key_pem(self):
        return self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def named(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def rsa_key(bits=2048):
    return rsa.generate_private_key(65537, bits)


def issue(by, *hosts, key=None, subject=None, issuer=None, urls=(), days=(-1, 30), usage=None):
    """A CA's certificate if there are no `hosts`; self-signed if `by` is None."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = subject or named(f"Certificate {next(_numbers)}")
    start, end = (datetime.now(UTC) + timedelta(days=day) for day in days)
    builder = x509.CertificateBuilder(
        issuer or (by.certificate.subject if by else subject),
        subject,
        key.public_key(),
        x509.random_serial_number(),
        start,
        end,
    ).add_extension(x509.BasicConstraints(ca=not hosts, path_length=None), critical=True)
    extensions = []
    if hosts:
        names = [x509.IPAddress(ip_address(h)) if h[0] == "1" else x509.DNSName(h) for h in hosts]
        extensions.append(x509.SubjectAlternativeName(names))
    if urls:
        method = x509.oid.AuthorityInformationAccessOID.CA_ISSUERS
        places = [x509.AccessDescription(method, x509.UniformResourceIdentifier(u)) for u in urls]
        extensions.append(x509.AuthorityInformationAccess(places))
    if usage:
        extensions.append(x509.ExtendedKeyUsage([usage]))
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return Issued(builder.sign(by.key if by else key, hashes.SHA256()), key)


def reissue(original, by, **options):
    """The same name and key under another signature, as in cross-signing."""
    return issue(by, key=original.key, subject=original.certificate.subject, **options)


def serving(leaf, *chain, version=None, ciphers="DEFAULT", clients=None, optional=False):
    """`clients` is the CA whose client certificates the server asks for."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers(f"{ciphers}:@SECLEVEL=0")
    if version:
        context.minimum_version = context.maximum_version = version
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("".join(each.pem for each in (leaf, *chain)) + leaf.key_pem)
        file.flush()
        context.load_cert_chain(file.name)
    if clients:
        context.load_verify_locations(cadata=clients.pem)
        context.verify_mode = ssl.CERT_OPTIONAL if optional else ssl.CERT_REQUIRED
    return context
