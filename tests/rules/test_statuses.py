import time
from email.utils import formatdate

import pytest

from crawlctl.rules.errors import PermanentFailure, TransientFailure
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.statuses import failure_for


@pytest.mark.parametrize("status", [200, 204, 206, 301, 302, 303, 307, 308])
def test_pages_and_redirects_are_no_failure(status):
    assert failure_for(status, "5", None) is None


@pytest.mark.parametrize(
    ("statuses", "kind", "reason", "holds_origin"),
    [
        ([404, 410], PermanentFailure, Reason.MISSING, False),
        ([400, 401, 403, 499], PermanentFailure, Reason.CLIENT_ERROR, False),
        ([501, 505], PermanentFailure, Reason.SERVER_ERROR, False),
        ([101, 300, 304, 999], PermanentFailure, Reason.ODD_STATUS, False),
        ([408], TransientFailure, Reason.CLIENT_ERROR, False),
        ([500, 502, 503, 504, 522], TransientFailure, Reason.SERVER_ERROR, False),
        ([429], TransientFailure, Reason.RATE_LIMITED, True),
    ],
)
def test_each_status_has_its_failure(statuses, kind, reason, holds_origin):
    for status in statuses:
        failure = failure_for(status, None, None)
        assert (type(failure), failure.reason) == (kind, reason)
        assert getattr(failure, "holds_origin", False) is holds_origin
        assert str(status) in failure.detail


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("3", 3),
        (" 1.5 ", 1.5),
        ("3, 3", 3),
        ("9" * 400, 7 * 86400),
        ("Sun, 06 Nov 1994 08:50:07 GMT", 30),
        ("06 Nov 1994 08:50:07 GMT", 30),
        ("Sunday, 06-Nov-94 08:50:07 GMT", 30),
        ("Sun Nov  6 08:50:07 1994", 30),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("-1", None),
        ("nan", None),
        ("soon", None),
    ],
)
def test_retry_after_is_judged_by_the_servers_clock(header, seconds):
    assert failure_for(429, header, "Sun, 06 Nov 1994 08:49:37 GMT").retry_after == seconds


@pytest.mark.parametrize("date", [None, "yesterday"])
def test_without_a_date_our_clock_is_used(date, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    assert failure_for(503, formatdate(1e9 + 60, usegmt=True), date).retry_after == 60


@pytest.mark.parametrize(("status", "holds_origin"), [(429, True), (503, True), (500, False)])
def test_a_429_or_503_that_asks_for_a_pause_holds_the_origin(status, holds_origin):
    assert failure_for(status, "0", None).holds_origin is holds_origin
