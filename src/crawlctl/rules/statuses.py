"""What an HTTP status means for a visit."""

import re
import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from crawlctl.rules.errors import PermanentFailure, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason

REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
PERMANENT_REDIRECTS = (301, 308)
MAX_RETRY_AFTER_SECONDS = 7 * 86400.0

# 520 to 524 are how content delivery networks spell 502 and 504.
_MAY_RECOVER = frozenset({408, 500, 502, 503, 504, 520, 521, 522, 523, 524})
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_SECONDS = re.compile(r"([0-9]+(?:\.[0-9]+)?)\s*(?:$|[,;s])")


def failure_for(status: int, retry_after: str | None, date: str | None) -> VisitError | None:
    """None for a page or a redirect. `retry_after` and `date` are the response's headers."""
    if 200 <= status < 300 or status in REDIRECT_STATUSES:
        return None
    detail = f"The server answered {status} {_PHRASES.get(status, '')}".rstrip() + "."
    reason = _reason(status)
    wait = _seconds_to_wait(retry_after, date) if retry_after else None
    if status == 429 or (status == 503 and wait is not None):  # it asks for a pause
        return TransientFailure(reason, detail, holds_origin=True, retry_after=wait)
    if status in _MAY_RECOVER:
        return TransientFailure(reason, detail)
    return PermanentFailure(reason, detail)


def _reason(status: int) -> Reason:
    if status in (404, 410):
        return Reason.MISSING
    if status == 429:
        return Reason.RATE_LIMITED
    return {4: Reason.CLIENT_ERROR, 5: Reason.SERVER_ERROR}.get(status // 100, Reason.ODD_STATUS)


def _seconds_to_wait(retry_after: str, date: str | None) -> float | None:
    if match := _SECONDS.match(retry_after.strip()):
        seconds = float(match[1])
    elif (until := _timestamp(retry_after)) is not None:
        # The server's clock may differ from ours, so its two dates are compared.
        seconds = until - (_timestamp(date or "") or time.time())
    else:
        return None
    return min(max(seconds, 0.0), MAX_RETRY_AFTER_SECONDS)


def _timestamp(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
