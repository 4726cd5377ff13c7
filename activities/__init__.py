"""Temporal activities, a file for each: unpack, call the engine, give a failure its type."""
