"""Whether a certificate is for a host, by the rules of browsers.

OpenSSL's are narrower: its wildcards fit no name with an underscore, such as `my_blog.example.com`.
"""

from crawlctl.web.http.transport.addresses import is_address


def covers(der: bytes, host: str) -> bool:
    """`host` is ASCII, with no trailing dot. Nothing but the name is checked."""
    if not host or is_address(host):  # OpenSSL matches addresses as browsers do
        return False
    host = host.lower()
    parent = host.partition(".")[2]
    fitting = {host, f"*.{parent}"} if "." in parent else {host}  # never `*.com`
    return any(name.lower().removesuffix(".") in fitting for name in _dns_names(der))


def _dns_names(der: bytes) -> list[str]:
    from cryptography import x509

    try:
        extensions = x509.load_der_x509_certificate(der).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except Exception:  # a malformed certificate raises errors of many kinds
        return []
    return [name for name in names.get_values_for_type(x509.DNSName) if name.isascii()]
