"""A bare Playwright loop with four tabs, which saves each page's HTML and follows its links.

Its arguments are the seed, a folder, and a selector to wait for. Without the last it waits for
`networkidle`.
"""

import asyncio
import sys
from pathlib import Path

from playwright.async_api import Page, async_playwright

from bench.peers import TABS
from crawlctl.web.browser.chromium import find_chromium

FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]  # or Chromium calls home


async def crawl(seed: str, folder: str, selector: str | None = None) -> None:
    seen, queue = {seed}, asyncio.Queue[str]()
    queue.put_nowait(seed)

    async def visit_in_turn(tab: Page) -> None:
        while url := await queue.get():
            if selector:
                await tab.goto(url, wait_until="commit")
                await tab.wait_for_selector(selector)
            else:
                await tab.goto(url, wait_until="networkidle")
            Path(folder, url.rpartition("/")[2]).write_text(await tab.content())
            for link in await tab.evaluate("Array.from(document.links, (link) => link.href)"):
                if link not in seen:
                    seen.add(link)
                    queue.put_nowait(link)
            queue.task_done()

    async with async_playwright() as playwright:
        program = await find_chromium()
        browser = await playwright.chromium.launch(executable_path=program, args=FLAGS)
        context = await browser.new_context()
        async with asyncio.TaskGroup() as tasks:
            for _ in range(TABS):
                tasks.create_task(visit_in_turn(await context.new_page()))
            await queue.join()
            for _ in range(TABS):
                queue.put_nowait("")
        await browser.close()


if __name__ == "__main__":
    asyncio.run(crawl(*sys.argv[1:]))
