"""A TLS 1.2 server without secure renegotiation, which OpenSSL cannot play and GnuTLS can.

The library is called directly, because `gnutls-serv` cannot be kept to loopback.
"""

from ctypes import CDLL, Structure, byref, c_char_p, c_size_t, c_uint, c_void_p
from ctypes import create_string_buffer as buffer
from ctypes.util import find_library

from tests.support.server import Server

LIBRARY = find_library("gnutls")
PRIORITY = b"NORMAL:-VERS-ALL:+VERS-TLS1.2:%DISABLE_SAFE_RENEGOTIATION"
SERVER = CERTIFICATE = PEM = 1
NO_SIGPIPE = 1 << 6


class Datum(Structure):
    _fields_ = (("data", c_char_p), ("size", c_uint))


class WithoutSecureRenegotiation(Server):
    def __init__(self, leaf):
        super().__init__()
        self._tls, self._credentials = CDLL(LIBRARY), c_void_p()
        pems = [byref(Datum(pem.encode(), len(pem))) for pem in (leaf.pem, leaf.key_pem)]
        self._tls.gnutls_certificate_allocate_credentials(byref(self._credentials))
        assert self._tls.gnutls_certificate_set_x509_key_mem(self._credentials, *pems, PEM) == 0

    def serve(self, peer):
        tls, session, socket = self._tls, c_void_p(), peer.sock.fileno()
        tls.gnutls_init(byref(session), SERVER | NO_SIGPIPE)
        assert tls.gnutls_priority_set_direct(session, PRIORITY, None) == 0
        tls.gnutls_credentials_set(session, CERTIFICATE, self._credentials)
        tls.gnutls_transport_set_int2(session, socket, socket)
        if tls.gnutls_handshake(session) == 0:
            assert not tls.gnutls_safe_renegotiation_status(session)
            answer = b"HTTP/1.1 200 OK\r\n\r\nopen"
            if tls.gnutls_record_recv(session, buffer(16384), c_size_t(16384)) > 0:
                tls.gnutls_record_send(session, answer, c_size_t(len(answer)))
        tls.gnutls_deinit(session)
