"""Our errors as the typed failures that retry policies and the Web UI know."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from crawlctl.rules.errors import StorageUnavailable, UsageError, VisitError
from crawlctl.workflows.policies import INTERNAL_ERROR

log = logging.getLogger(__name__)


@contextmanager
def typed_failures() -> Iterator[None]:
    try:
        yield
    except ApplicationError:
        raise
    except VisitError as error:
        raise ApplicationError(
            error.detail, type=type(error).__name__, category=ApplicationErrorCategory.BENIGN
        ) from None
    except StorageUnavailable as error:
        raise ApplicationError(str(error), type="StorageUnavailable") from None
    except Exception as error:
        log.exception("An activity failed.")
        # Its message could quote a page or a secret.
        raise ApplicationError(
            f"A worker failed with {type(error).__name__}; its log has the details.",
            type=INTERNAL_ERROR,
        ) from None


@contextmanager
def final_usage_errors() -> Iterator[None]:
    """For an activity whose arguments come from a user: no retry would mend their mistake."""
    try:
        yield
    except UsageError as error:
        raise ApplicationError(str(error), type=type(error).__name__, non_retryable=True) from None
