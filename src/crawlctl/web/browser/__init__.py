"""Chromium: tabs whose every request is answered by the caller."""
