"""The local stack: PostgreSQL, Temporal and workers on this machine."""
