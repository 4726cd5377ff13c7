"""HTTP: one request, sent at its slot, with every size and wait bounded.

The client and its limits are here. Any httpx transport can carry its requests, and `transport/`
holds the default.
"""
