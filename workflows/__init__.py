"""Control loops and retry policies. Deterministic, with no I/O."""
