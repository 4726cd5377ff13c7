"""Logging in, noticing that the login has ended, and logging in again."""
