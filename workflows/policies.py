"""How Temporal times and retries each activity."""

from datetime import timedelta

from temporalio.common import RetryPolicy
from temporalio.workflow import ActivityCancellationType, ActivityConfig

INTERNAL_ERROR = "InternalError"
FINAL_ERRORS = ["PolicyDenied", "PermanentFailure", "AttemptsExhausted", INTERNAL_ERROR]


def _without_limit(first: float, longest: float) -> RetryPolicy:
    """PostgreSQL counts a URL's attempts, so that our own crashes and outages cost it none."""
    return RetryPolicy(
        initial_interval=timedelta(seconds=first),
        maximum_interval=timedelta(seconds=longest),
        non_retryable_error_types=FINAL_ERRORS,
    )


def _visiting(retry_policy: RetryPolicy) -> ActivityConfig:
    return ActivityConfig(
        start_to_close_timeout=timedelta(days=30),
        heartbeat_timeout=timedelta(seconds=10),
        cancellation_type=ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        retry_policy=retry_policy,
    )


FETCH_BATCH = _visiting(_without_limit(first=0.5, longest=2))
# Nobody else polls a worker's own queue. So if that worker has died, or it alone cannot reach the
# storage, the activity has to end.
FETCH_BATCH_ON_ONE_WORKER = _visiting(
    RetryPolicy(
        initial_interval=timedelta(seconds=0.5),
        maximum_attempts=4,
        non_retryable_error_types=[*FINAL_ERRORS, "TemporalTimeout:Heartbeat"],
    )
) | ActivityConfig(schedule_to_start_timeout=timedelta(seconds=5))
RETRY_PAGE = _visiting(_without_limit(first=2, longest=60))
TAKE_SCREENSHOTS = _visiting(_without_limit(first=0.5, longest=2))
BOOKKEEPING = ActivityConfig(
    start_to_close_timeout=timedelta(seconds=10), retry_policy=_without_limit(first=0.5, longest=2)
)
