"""The default httpx transport: HTTP/1.1 on asyncio, read as leniently as browsers read it.

`http1.py` is the way in. `http2.py` serves the few servers that speak nothing else.
"""
