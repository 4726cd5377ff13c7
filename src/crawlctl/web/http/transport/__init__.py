"""The default httpx transport: HTTP/1.1 on asyncio, read as leniently as browsers read it."""
