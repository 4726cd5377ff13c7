"""--ca-cert, --client-cert and --client-key, as people have them."""

import textwrap

import pytest
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    pkcs7,
    pkcs12,
)

from crawlctl.client.files.certificates import with_certificates
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions
from tests.web.pki import issue, rsa_key

MIDDLE = issue(issue(None))
CLIENT = issue(MIDDLE, "ann.test")
CHAIN = CLIENT.pem + MIDDLE.pem
WHOLE = CHAIN + CLIENT.key_pem
WEAK = issue(MIDDLE, "ann.test", key=rsa_key(1024))
OPEN, LOCKED = NoEncryption(), BestAvailableEncryption(b"word")
OLD_FORMAT = PrivateFormat.TraditionalOpenSSL


def key(encoding=Encoding.PEM, form=PrivateFormat.PKCS8, lock=OPEN):
    return CLIENT.key.private_bytes(encoding, form, lock)


def p12(lock):
    others = [MIDDLE.certificate]
    return pkcs12.serialize_key_and_certificates(b"a", CLIENT.key, CLIENT.certificate, others, lock)


def p7b(encoding):
    return pkcs7.serialize_certificates([MIDDLE.certificate], encoding)


@pytest.fixture
def read(tmp_path):
    def read(**contents):
        contents = {name: content for name, content in contents.items() if content is not None}
        for name, content in contents.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return with_certificates(CrawlOptions(**{name: str(tmp_path / name) for name in contents}))

    return read


SAME = {
    "one file": (WHOLE, None),
    "two files": (CHAIN, key()),
    "swapped": (key(), CHAIN),
    "any order": (CLIENT.key_pem + MIDDLE.pem + CLIENT.pem, None),
    "older key format": (CHAIN, key(form=OLD_FORMAT)),
    "DER": (CLIENT.der, MIDDLE.pem + CLIENT.key_pem),
    "DER key": (CHAIN, key(Encoding.DER)),
    "PKCS#12": (p12(OPEN), None),
    "Windows": (f"Bag Attributes: é\n{WHOLE}".replace("\n", "\r\n").encode("utf-16"), None),
    "indented": (textwrap.indent(WHOLE, "    "), None),
    "from JSON": (WHOLE.replace("\n", "\\n"), None),
}
REFUSED = {
    "no key": (CHAIN, None, "no valid private key; pass its file as --client-key"),
    "not a key": (CHAIN, "hello", "--client-key .* no valid private key"),
    "another's key": (CLIENT.pem, MIDDLE.key_pem, "does not belong"),
    "only a key": (key(), None, "no valid PEM certificate"),
    "no certificate": (None, key(), "needs its certificate"),
    "empty": (b"", None, "is empty"),
    "damaged": (WHOLE.replace(CLIENT.pem.splitlines()[2], ""), None, "no valid PEM certificate"),
    "password": (CHAIN, key(lock=LOCKED), "--client-key .* password.*openssl pkey"),
    "password, DER": (CHAIN, key(Encoding.DER, lock=LOCKED), "openssl pkey"),
    "password, older format": (CHAIN, key(form=OLD_FORMAT, lock=LOCKED), "openssl pkey"),
    "password, PKCS#12": (p12(LOCKED), None, "password.*openssl pkcs12"),
    "weak": (WEAK.pem, WEAK.key_pem, "key too small"),
    "too many": (WHOLE * 11, None, "over 32"),
    "too large": (bytes(1_000_001), None, "over 1 MB"),
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_one_text_which_a_recrawl_reads_again(read, form):
    options = read(client_cert=SAME[form][0], client_key=SAME[form][1])
    assert (options.client_cert, options.client_key) == (WHOLE.strip(), None)
    assert with_certificates(options) == options


@pytest.mark.parametrize("fault", REFUSED)
def test_what_cannot_be_used_is_refused_with_the_fix(read, fault):
    certificate, private_key, words = REFUSED[fault]
    with pytest.raises(UsageError, match=words):
        read(client_cert=certificate, client_key=private_key)


def test_a_key_given_in_place_of_its_path_is_not_quoted():
    bare = "".join(CLIENT.key_pem.splitlines()[1:-1])
    with pytest.raises(UsageError, match=r"^--client-key cannot be read"):
        with_certificates(CrawlOptions(client_cert=CHAIN, client_key=bare))


def test_a_ca_may_come_in_any_form_and_its_key_is_left_behind(read):
    for content in (MIDDLE.key_pem + MIDDLE.pem, MIDDLE.der, p7b(Encoding.DER), p7b(Encoding.PEM)):
        assert read(ca_cert=content).ca_cert == MIDDLE.pem.strip()
