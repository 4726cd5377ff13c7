"""Hand on each page of a crawl as it arrives. Usage: python feed_index.py NAME"""

import asyncio
import json
import sys
from pathlib import Path

import crawlctl


async def feed(name: str) -> None:
    bookmark = Path(f"{name}.cursor")
    after = int(bookmark.read_text()) if bookmark.exists() else None
    async with crawlctl.connect() as client:
        crawl = await client.crawl(name)
        async for page in crawl.pages(outcomes=["fetched"], after=after, follow=True):
            markdown = await crawl.content(page.url)
            print(json.dumps({"url": page.url, "markdown": markdown}), flush=True)
            draft = Path(f"{name}.draft")
            draft.write_text(str(page.cursor))
            draft.replace(bookmark)


asyncio.run(feed(sys.argv[1]))
