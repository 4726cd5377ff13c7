"""The worker process: wiring, shutdown, logs, metrics."""
