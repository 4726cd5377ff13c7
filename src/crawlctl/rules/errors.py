"""Errors for the user, and the typed failures of a visit."""

from crawlctl.rules.outcomes import Reason


class CrawlctlError(Exception):
    """Something the user can act on. The message names the cause and the fix."""

    exit_code = 1


class UsageError(CrawlctlError):
    """A wrong argument, option or input file."""

    exit_code = 2


class CrawlNotFound(UsageError):
    """No crawl has that name."""


class NameInUse(UsageError):
    """A crawl has that name already."""


class ServerUnreachable(CrawlctlError):
    """PostgreSQL or Temporal cannot be reached or started."""

    exit_code = 3


class StorageUnavailable(ServerUnreachable):
    """PostgreSQL is away or refuses writes. Retried without limit, at no cost to any URL."""


class BodyStoreUnavailable(StorageUnavailable):
    """The same for the object store that has a crawl's bodies."""


class TransactionConflict(CrawlctlError):
    """PostgreSQL rolled a transaction back in favour of another, as in a deadlock."""


class VisitError(Exception):
    """One URL's failure. Its type says what follows."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class PolicyDenied(VisitError):
    """Forbidden: never requested, never retried."""


class PermanentFailure(VisitError):
    """Asking again would give the same answer."""


class TransientFailure(VisitError):
    """May recover, so it is retried. With `holds_origin`, the whole origin is in trouble."""

    def __init__(
        self,
        reason: Reason,
        detail: str,
        *,
        holds_origin: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(reason, detail)
        self.holds_origin = holds_origin
        self.retry_after = retry_after


class AttemptsExhausted(VisitError):
    """The last allowed attempt failed too: a dead letter."""
