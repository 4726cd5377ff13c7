"""The default httpx transport: HTTP/1.1 on asyncio, read as leniently as browsers read it.

`default.py` is the way in. The few servers that turn HTTP/1.1 away get httpx's HTTP/2, through
the same dialer and pool.
"""
