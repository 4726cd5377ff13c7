"""What went wrong on the network, as a typed failure with a plain sentence."""

import errno
import os
import socket
import ssl
from dataclasses import dataclass, field

import httpx

from crawlctl.rules.errors import PermanentFailure, PolicyDenied, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.web.http import errors
from crawlctl.web.http.heads import MAX_HEAD_BYTES, MAX_HEAD_LINES
from crawlctl.web.http.routes import parse_proxy
from crawlctl.web.http.slots import Stage
from crawlctl.web.http.transport.tls.contexts import chain_sent

_TIMEOUTS = (TimeoutError, httpx.TimeoutException)
_UNKNOWN_ISSUER = frozenset({2, 18, 19, 20, 21})  # OpenSSL's codes, with those for self-signed


@dataclass(slots=True)
class Failures:
    """The ways in which one request can fail."""

    host: str
    timeout: float
    proxy: str | None = field(repr=False)
    shows_certificate: bool = False  # whether the request has a client certificate

    def at(self, stage: Stage, error: Exception) -> Exception:
        """What to raise for an error of httpx's, or for the deadline's TimeoutError."""
        if isinstance(error, httpx.LocalProtocolError):  # our fault; its text may quote a secret
            return ValueError("the transport refused the request's headers")
        if stage is Stage.CONNECTING:
            return self._in_connecting(error)
        return self._in_head(error) if stage is Stage.SENT else self._in_body(error)

    def incomplete(self) -> VisitError:
        return TransientFailure(
            Reason.INCOMPLETE_BODY, f"The body from {self.host} broke off before its end."
        )

    def too_large(self, max_bytes: int) -> VisitError:
        return PermanentFailure(
            Reason.BODY_TOO_LARGE,
            f"The body from {self.host} is over {max_bytes:,} bytes (see --max-page-size).",
        )

    def bad_encoding(self, codings: list[str]) -> VisitError:
        label = ", ".join(dict.fromkeys(codings))
        return PermanentFailure(
            Reason.BAD_ENCODING, f"The body from {self.host} is labelled {label} but is not that."
        )

    def client_certificate(self) -> VisitError:
        if self.shows_certificate:
            detail = "refused the certificate in --client-cert; check its issuer and its dates."
        else:
            detail = (
                "wants a client certificate; pass --client-cert, which goes to the seeds' origins "
                "and to --header-host."
            )
        return PermanentFailure(Reason.TLS, f"{self.host} {detail}")

    def _in_connecting(self, error: Exception) -> VisitError:
        host, cause = self.host, _cause_of(error)
        if isinstance(error, errors.PrivateAddress):
            return PolicyDenied(
                Reason.PRIVATE_ADDRESS,
                f"{host} is at a loopback, private or link-local address; "
                "pass --allow-private to crawl it.",
            )
        if isinstance(error, errors.ProxyRefusal):
            return self._proxy_refusal(error.status)
        if isinstance(error, errors.SocksRefusal):
            return _origin_failure(
                Reason.PROXY, f"Could not reach {host}: {self._proxy()} {error.words}."
            )
        if isinstance(error, _TIMEOUTS):
            via = f" through {self._proxy()}" if self.proxy else ""
            return _origin_failure(
                Reason.TIMEOUT, f"No connection to {host}{via} within {self._limit()}."
            )
        of_proxy = isinstance(error, errors.ProxyUnreachable)
        if isinstance(cause, ssl.SSLCertVerificationError):
            problem = cause.verify_message.rstrip(".")
            return PermanentFailure(
                Reason.BAD_CERTIFICATE,
                f"The certificate of {self._peer(error)} is not trusted: {problem}"
                f"{_certificate_fix(cause, of_proxy)}.",
            )
        if not of_proxy and _refuses_client(cause, has_shown_itself=False):
            return self.client_certificate()
        # A handshake that is merely cut off may work next time.
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            return PermanentFailure(
                Reason.TLS, f"The TLS handshake with {self._peer(error)} failed: {_words(cause)}."
            )
        if self.proxy and isinstance(cause, socket.gaierror) and not of_proxy:
            return _origin_failure(
                Reason.DNS,
                f"The name {host} did not resolve: {_words(cause)}; "
                "with socks5h:// in --proxy, the proxy resolves it.",
            )
        if self.proxy or isinstance(error, httpx.ProxyError):
            return _origin_failure(
                Reason.PROXY, f"Could not reach {host} through {self._proxy()}: {_words(cause)}."
            )
        if isinstance(cause, socket.gaierror | ValueError):
            return _origin_failure(Reason.DNS, f"The name {host} did not resolve: {_words(cause)}.")
        return _origin_failure(Reason.CONNECTION, f"Could not connect to {host}: {_words(cause)}.")

    def _in_head(self, error: Exception) -> VisitError:
        host = self.host
        if isinstance(error, errors.ProxyRefusal | errors.ProxyUnreachable):
            return self._in_connecting(error)
        if isinstance(error, errors.HeadTooLarge):
            usual = f"{MAX_HEAD_BYTES // 1024} KiB of headers, or {MAX_HEAD_LINES:,} lines"
            return PermanentFailure(
                Reason.HEADERS_TOO_LARGE, f"{host} sent over {error.limit or usual}."
            )
        if _refuses_client(error.__cause__, has_shown_itself=True):
            return self.client_certificate()
        if isinstance(error, _TIMEOUTS):
            return TransientFailure(
                Reason.TIMEOUT, f"{host} did not answer within {self._limit()}."
            )
        if isinstance(error, errors.NotHttp):
            return TransientFailure(Reason.BAD_RESPONSE, f"The answer from {host} is not HTTP.")
        if isinstance(error, errors.HeadCutShort):
            return TransientFailure(Reason.BAD_RESPONSE, f"{host} broke off within its headers.")
        if isinstance(error, httpx.RemoteProtocolError):
            return TransientFailure(Reason.BAD_RESPONSE, f"{host} sent no readable answer.")
        return TransientFailure(
            Reason.CONNECTION, f"{host} closed the connection without an answer."
        )

    def _in_body(self, error: Exception) -> VisitError:
        if isinstance(error, errors.LengthsConflict):
            return TransientFailure(
                Reason.BAD_RESPONSE, f"{self.host} sent Content-Length headers that disagree."
            )
        if isinstance(error, _TIMEOUTS):
            return TransientFailure(
                Reason.TIMEOUT, f"{self.host} did not finish its answer within {self._limit()}."
            )
        return self.incomplete()

    def _proxy_refusal(self, status: int) -> VisitError:
        fix = "; check the user and password in --proxy" if status == 407 else ""
        return _origin_failure(
            Reason.PROXY, f"Could not reach {self.host}: {self._proxy()} answered {status}{fix}."
        )

    def _limit(self) -> str:
        return f"{self.timeout:g} s (see --timeout)"

    def _proxy(self) -> str:
        try:
            return f"the proxy {parse_proxy(self.proxy or '').origin}"
        except ValueError:
            return "the proxy"

    def _peer(self, error: Exception) -> str:
        """The origin, or the proxy when the handshake was with that."""
        if isinstance(error, errors.ProxyUnreachable):
            return f"{self._proxy()}, on the way to {self.host},"
        return self.host


def _origin_failure(reason: Reason, detail: str) -> TransientFailure:
    """For a request that never reached the origin, so that its URL cannot be the cause."""
    return TransientFailure(reason, detail, holds_origin=True)


def _certificate_fix(error: ssl.SSLCertVerificationError, of_proxy: bool) -> str:
    if error.verify_code not in _UNKNOWN_ISSUER:
        return "" if of_proxy else "; --insecure accepts any certificate"
    fix = "; pass its CA's certificate as --ca-cert"
    return fix if of_proxy else f"{fix}, or accept any with --insecure"


def _refuses_client(error: BaseException | None, *, has_shown_itself: bool) -> bool:
    """Whether the server sent an alert about our certificate, or the lack of one."""
    if not isinstance(error, ssl.SSLError):
        return False
    alert = (getattr(error, "reason", None) or "").partition("_ALERT_")[2]
    if alert in ("HANDSHAKE_FAILURE", "ACCESS_DENIED", "DECRYPT_ERROR"):
        # Before the server's own certificate these mean something else, such as no shared cipher.
        return has_shown_itself or bool(chain_sent(error))
    return "CERTIFICATE" in alert or alert == "UNKNOWN_CA"


def _cause_of(error: BaseException | None) -> BaseException | None:
    """The system's error, which httpx's own transports wrap several layers deep."""
    while error is not None:
        # An OSError with no number but with a cause only sums up the attempts at several addresses.
        if isinstance(error, OSError) and error.errno is None and error.__cause__:
            error = error.__cause__
        elif isinstance(error, OSError | ValueError):
            return error
        else:
            error = error.__cause__ or error.__context__
    return None


def _words(error: BaseException | None) -> str:
    """The cause in a few words. An exception's own text is avoided, as it may quote a secret."""
    if isinstance(error, ssl.SSLError):
        reason = getattr(error, "reason", None) or "unknown TLS error"
        if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return "it does not seem to speak TLS on this port, so try http://"
        if reason in ("UNSUPPORTED_PROTOCOL", "TLSV1_ALERT_PROTOCOL_VERSION"):
            return "it speaks neither TLS 1.2 nor 1.3"
        return reason.replace("_", " ").lower()
    if isinstance(error, ValueError):
        return "its address is not valid"
    if isinstance(error, OSError):
        if error.errno is not None and error.errno in errno.errorcode:
            return os.strerror(error.errno).lower()
        if error.strerror:
            return error.strerror.lower()
    return "the connection failed or was dropped"
