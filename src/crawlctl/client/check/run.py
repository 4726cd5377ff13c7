"""The crawl of a check: its options, its rounds, and its removal."""

import dataclasses
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from crawlctl.client import starting
from crawlctl.client.check.folder import Folder, serving
from crawlctl.client.check.ignoring import Ignored
from crawlctl.client.client import Client
from crawlctl.client.crawl import Crawl
from crawlctl.client.watching import Progress
from crawlctl.results.report.findings import Findings, read_findings
from crawlctl.results.warnings.rules import read_warnings
from crawlctl.results.warnings.warning import Code, CrawlWarning
from crawlctl.rules.admission import exclusion
from crawlctl.rules.errors import CrawlctlError, CrawlNotFound, UsageError
from crawlctl.rules.globs import globs_of
from crawlctl.rules.options import NO_DEPTH_LIMIT, CrawlOptions
from crawlctl.rules.states import State
from crawlctl.rules.units import plural

# A build should not wait ten minutes for a site that it only links to.
_DEFAULTS = CrawlOptions(assets=True, check_links=True, origin_patience=60)
# A folder is finite, and its owner wants all of it checked.
_FOR_FOLDER = _DEFAULTS.replace(max_depth=NO_DEPTH_LIMIT, calendar_years=0, ignore_nofollow=True)
# These say little of a page that nothing links to, although it is crawled as a seed.
_OF_SEEDS = (Code.SCRIPT_SHELLS, Code.LOGIN_PAGE, Code.SOFT_404, Code.OUT_OF_SCOPE)
_OF_BUDGETS = (Code.STOPPED, Code.MAX_PAGES, Code.MAX_TIME, Code.MAX_BYTES, Code.MAX_DEPTH)


class Check:
    """`keywords` are those of `Client.start`."""

    def __init__(
        self,
        keywords: dict[str, Any],
        ignore: Sequence[str],
        on_progress: Callable[[Progress], None],
        on_message: Callable[[str], None],
    ) -> None:
        self._keywords = keywords | {"name": f"check-{secrets.token_hex(4)}", "keep": "metadata"}
        options = _DEFAULTS.replace(exclude=keywords.get("exclude", ()))
        self._ignored = Ignored([*ignore, *options.exclude])
        self._on_progress = on_progress
        self._say = on_message

    async def of_urls(self, client: Client, urls: Sequence[str]) -> Findings:
        async with self._crawling(client, urls, _DEFAULTS) as crawl:
            return await self._findings(crawl)

    async def of_folder(self, client: Client, path: Path) -> Findings:
        folder = Folder(path)
        pages, first = dict(folder.pages()), folder.first_page()
        if first is None:
            raise UsageError(f"{path} holds no HTML file; build the site, or name its folder.")
        with serving(folder) as origin:
            options = dataclasses.replace(_FOR_FOLDER, folder_origin=origin)
            if first != "/":
                self._say(f"{path} has no index.html, so the check begins at {first}.")
            async with self._crawling(client, [origin + first], options) as crawl:
                unlinked = [
                    origin + url for url, file in pages.items() if file not in folder.served
                ]
                findings = await self._with_unlinked(crawl, unlinked)
        if folder.outside:
            self._say(
                f"Not served, as links that leave the folder: {plural(len(folder.outside), 'file')}"
                f", such as {min(folder.outside)}. `cp -rL` makes a copy that holds them."
            )
        return findings

    async def _with_unlinked(self, crawl: Crawl, unlinked: list[str]) -> Findings:
        row = await crawl._row()
        if not (urls := [url for url in unlinked if _is_chosen(url, row.options)]):
            return await self._findings(crawl)
        before = await read_warnings(await crawl._servers.database(), row, is_kept=False)
        if any(warning.code in _OF_BUDGETS for warning in before):
            return await self._findings(crawl)
        await crawl.add(seeds=urls)
        await self._follow(crawl)
        findings = await self._findings(crawl)
        idle = set(_OF_SEEDS) - {warning.code for warning in before}
        warnings = [warning for warning in findings.warnings if warning.code not in idle]
        return dataclasses.replace(findings, warnings=warnings)

    @asynccontextmanager
    async def _crawling(
        self, client: Client, urls: Sequence[str], defaults: CrawlOptions
    ) -> AsyncIterator[Crawl]:
        """Gives the crawl once it has ended."""
        try:
            crawl = await client.start(*urls, options=defaults, **self._keywords)
            feature = starting.Feature("`check`", starting.AUDITS)
            await starting.check_workers(await client._servers.database(), feature)
            await self._follow(crawl)
            yield crawl
        finally:
            if client._servers.database_id:  # or it failed before it reached a server
                with suppress(CrawlNotFound):
                    await (await client.crawl(self._keywords["name"]))._remove()

    async def _follow(self, crawl: Crawl) -> None:
        async for progress in crawl._watch():
            self._on_progress(progress)
        if (row := await crawl._row()).state is State.FAILED:
            raise CrawlctlError(f"The check could not be made. {row.error}")

    async def _findings(self, crawl: Crawl) -> Findings:
        database, row = await crawl._servers.database(), await crawl._row()
        findings = await read_findings(database, row, is_kept=False, is_ignored=self._ignored)
        warnings = [each for each in findings.warnings if not self._is_known(each)]
        return dataclasses.replace(findings, warnings=warnings)

    def _is_known(self, warning: CrawlWarning) -> bool:
        """Only its example can be tried. That of routes stands for all, as they are one app's."""
        stands_for_all = warning.count == 1 or warning.code is Code.HASH_ROUTES
        return stands_for_all and bool(warning.example and self._ignored(warning.example))


def _is_chosen(url: str, options: CrawlOptions) -> bool:
    """As a seed it would be exempt from these rules."""
    is_included = not options.include or globs_of(options.include).first_match(url)
    return bool(is_included) and not exclusion(url, options)
