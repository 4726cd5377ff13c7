"""What this worker has done, for Prometheus. Every label has a fixed set of values."""

from prometheus_client import Counter, Gauge, Histogram

VISITS = Counter("crawlctl_visits", "Visits committed by this worker.", ["outcome"])
BYTES = Counter("crawlctl_body_bytes", "Bytes of bodies committed by this worker.")
STORAGE_ERRORS = Counter("crawlctl_storage_errors", "Times that PostgreSQL failed this worker.")
CONNECTIONS = Gauge("crawlctl_connections_in_use", "Of this worker's --connections.")
COMMIT_SECONDS = Histogram("crawlctl_commit_seconds", "Time to commit a group and claim more.")
