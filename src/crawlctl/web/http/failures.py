"""What went wrong on the network, as a typed failure with a plain sentence."""

import errno
import os
import ssl

import aiohttp

from crawlctl.rules.errors import PermanentFailure, PolicyDenied, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.web.http.addresses import PrivateAddress
from crawlctl.web.http.connections import Route, parse_proxy
from crawlctl.web.http.heads import MAX_HEAD_BYTES, HeadTooLarge, NotHttp


def connect_failure(error: Exception, route: Route, timeout: float) -> VisitError:
    host = route.host
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    if isinstance(cause, PrivateAddress):
        return PolicyDenied(
            Reason.PRIVATE_ADDRESS,
            f"{host} is at a loopback, private or link-local address; "
            "pass --allow-private to crawl it.",
        )
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        problem = getattr(error.certificate_error, "verify_message", "it did not verify")
        return PermanentFailure(
            Reason.BAD_CERTIFICATE,
            f"The certificate of {_peer(error, route)} is not trusted: {problem.rstrip('.')}.",
        )
    # A handshake that is merely cut off may work next time.
    if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
        return PermanentFailure(
            Reason.TLS, f"The TLS handshake with {_peer(error, route)} failed: {_words(cause)}."
        )
    if isinstance(error, TimeoutError):
        via = " through the proxy" if route.proxy else ""
        return _origin_trouble(
            Reason.TIMEOUT, f"No connection to {host}{via} within {timeout:g} s (see --timeout)."
        )
    if route.proxy:
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return proxy_refusal(error.status, route)
        return _origin_trouble(
            Reason.PROXY, f"Could not reach {host} through {_proxy(route)}: {_words(cause)}."
        )
    if isinstance(error, aiohttp.ClientConnectorDNSError | ValueError):
        return _origin_trouble(Reason.DNS, f"The name {host} did not resolve: {_words(cause)}.")
    return _origin_trouble(Reason.CONNECTION, f"Could not connect to {host}: {_words(cause)}.")


def proxy_refusal(status: int, route: Route) -> VisitError:
    fix = "; check the user and password in --proxy" if status == 407 else ""
    return _origin_trouble(
        Reason.PROXY, f"Could not reach {route.host}: {_proxy(route)} answered {status}{fix}."
    )


def head_failure(error: Exception, route: Route, timeout: float, answered: bool) -> VisitError:
    host = route.host
    if isinstance(error, HeadTooLarge):
        return PermanentFailure(
            Reason.HEADERS_TOO_LARGE, f"{host} sent over {MAX_HEAD_BYTES // 1024} KiB of headers."
        )
    if isinstance(error, TimeoutError):
        return _origin_trouble(
            Reason.TIMEOUT, f"{host} did not answer within {timeout:g} s (see --timeout)."
        )
    if isinstance(error, NotHttp):
        return _origin_trouble(Reason.BAD_RESPONSE, f"The answer from {host} is not HTTP.")
    if answered:
        return _origin_trouble(Reason.BAD_RESPONSE, f"{host} broke off within its headers.")
    return _origin_trouble(Reason.CONNECTION, f"{host} closed the connection without an answer.")


def body_failure(error: Exception, route: Route, timeout: float) -> VisitError:
    if isinstance(error, TimeoutError):
        return TransientFailure(
            Reason.TIMEOUT,
            f"{route.host} did not finish its answer within {timeout:g} s (see --timeout).",
        )
    return TransientFailure(
        Reason.INCOMPLETE_BODY, f"The body from {route.host} broke off before its end."
    )


def _origin_trouble(reason: Reason, detail: str) -> TransientFailure:
    return TransientFailure(reason, detail, holds_origin=True)


def _proxy(route: Route) -> str:
    try:
        return f"the proxy {parse_proxy(route.proxy or '').url}"
    except ValueError:
        return "the proxy"


def _peer(error: Exception, route: Route) -> str:
    """The origin, or the proxy when the handshake was with that."""
    if route.proxy and isinstance(error, aiohttp.ClientConnectorError):
        proxy = parse_proxy(route.proxy).url
        if (error.host, error.port) == (proxy.raw_host, proxy.port):
            return f"{_proxy(route)}, on the way to {route.host},"
    return route.host


def _words(error: Exception) -> str:
    """The cause in a few words. An exception's own text is avoided, as it may quote a secret."""
    if isinstance(error, ssl.SSLError):
        reason = getattr(error, "reason", None) or "unknown TLS error"
        if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return "it does not seem to speak TLS on this port, so try http://"
        return reason.replace("_", " ").lower()
    if isinstance(error, ValueError):
        return "its address is not valid"
    if isinstance(error, OSError):
        if error.errno is not None and error.errno in errno.errorcode:
            return os.strerror(error.errno).lower()
        if error.strerror:
            return error.strerror.lower()
    return "the connection failed or was dropped"
