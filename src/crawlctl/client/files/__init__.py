"""The files that users hand us: seeds and config."""
