"""Choosing which parts of a page are its content."""
