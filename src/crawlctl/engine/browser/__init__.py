"""Rendering a page, and sending the requests that it makes."""
