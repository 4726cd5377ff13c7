"""When a crawl earns each warning. An ordinary whole crawl earns none.

Most sites have a members' page, a retired section or a denied folder. Those count only where they
stop a seed, or make up much of the site.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote

from crawlctl.results.warnings.evidence import NOTHING, Evidence, Found, read_evidence
from crawlctl.results.warnings.warning import Code, CrawlWarning
from crawlctl.rules.access.credentials import looks_like_login
from crawlctl.rules.options import MOST_ACTIONS, NO_DEPTH_LIMIT, flag_of
from crawlctl.rules.outcomes import Reason, Sign
from crawlctl.rules.scope import site_of
from crawlctl.rules.states import State, StopReason
from crawlctl.rules.suggestions import suggested
from crawlctl.rules.urls import host_of, path_of
from crawlctl.store.queries.lacking import Redirect, Source
from crawlctl.store.queue.fields import ANY_PAGE
from crawlctl.store.records import CrawlRow

MANY = ((3, 0.2), (20, 0.05))  # at least so many URLs, and this share of them and the pages
MANY_REDIRECTS = 5
MANY_SHELLS, SHARE_OF_SHELLS = 20, 0.05  # either is enough
SHARE_OF_ONE_SHELL = 0.25
FEW_PAGES = 10  # up to so many, a rule has kept a crawl out if it refused as many URLs
KEPT_OUT_FACTOR = 10  # with more pages, if it refused so many times as many
PAGES_TO_JUDGE_SELECTORS = 100  # while the crawl runs

# Under these, a path in a query chooses the page, and is no way back from it.
_NAMES_OF_PAGES = ("id", "p", "page", "path", "q", "route", "title")

Warnings = Iterator[CrawlWarning]


async def read_warnings(
    source: Source, crawl: CrawlRow, *, is_kept: bool = True
) -> list[CrawlWarning]:
    """Unless the crawl `is_kept`, no fix speaks of going on with it."""
    judge = _Judge(await read_evidence(source, crawl), is_kept)
    kinds = [judge.stops, judge.limits, judge.kept_out, judge.refusals, judge.scripts]
    kinds += judge.browser, judge.assets, judge.selectors
    return [warning for kind in kinds for warning in kind() if warning.count]


def _warning(code: Code, found: Found, fix: str) -> CrawlWarning:
    return CrawlWarning(code, found.urls, found.example, fix)


class _Judge:
    def __init__(self, evidence: Evidence, is_kept: bool) -> None:
        self._evidence = evidence
        self._crawl = evidence.crawl
        self._options = evidence.crawl.options
        self._pages = evidence.pages
        self._has_ended = evidence.crawl.state is not State.RUNNING
        self._is_kept = is_kept

    def stops(self) -> Warnings:
        crawl, pending = self._crawl, self._evidence.pending
        if crawl.state is State.FINISHED and crawl.stop_reason is not StopReason.EXHAUSTED:
            code = Code(str(crawl.stop_reason))
            yield _warning(code, pending, f"{self._with(f'{flag_of(code)} none')} lifts it.")
        elif self._has_ended:
            yield _warning(Code.STOPPED, pending, f"{self._again('resume')} goes on.")

    def limits(self) -> Warnings:
        evidence, options = self._evidence, self._options
        deeper = self._with(f"--max-depth {min(max(100, 10 * options.max_depth), NO_DEPTH_LIMIT)}")
        yield _warning(
            Code.MAX_DEPTH, evidence.with_reason(Reason.MAX_DEPTH), f"{deeper} goes deeper."
        )
        fix = "Crawl again with a higher --max-links."
        yield _warning(Code.MAX_LINKS, evidence.with_reason(Reason.TRUNCATED), fix)
        large = evidence.lacking(lambda u: u.reason == Reason.BODY_TOO_LARGE and not u.is_download)
        fix = f"{self._with('--max-page-size 200MB')} takes more."
        yield _warning(Code.MAX_PAGE_SIZE, large, fix)
        fix = f"{self._with('--max-query-variants 0')} lifts it, and --exclude ends a trap."
        yield _warning(Code.TRAP_QUERY_SPACE, evidence.with_reason(Reason.TRAP_QUERY_SPACE), fix)
        fix = "Keep out of the trap with --exclude, or crawl again with a higher --max-repeats."
        yield _warning(Code.TRAP_COPIES, evidence.with_reason(Reason.TRAP_COPIES), fix)

    def assets(self) -> Warnings:
        offsite, missing = self._evidence.offsite_assets, self._evidence.missing_assets
        fix = "For an archive that replays whole, crawl again with --offsite-assets."
        yield CrawlWarning(Code.OFFSITE_ASSETS, offsite.urls, offsite.example, fix)
        fix = f"{missing.detail or ''} Mend that, or --exclude what an archive can do without."
        yield CrawlWarning(Code.MISSING_ASSETS, missing.urls, missing.example, fix.lstrip())

    def kept_out(self) -> Warnings:
        evidence, options = self._evidence, self._options
        moved = [r for r in evidence.redirects if r.is_seed and _has_left_scope(r)]
        if moved:
            fix = f"Start at {moved[0].target}, or add --allow-host {site_of(moved[0].target)}."
            yield _warning(Code.OUT_OF_SCOPE, evidence.redirecting(moved), fix)
        denied = evidence.lacking(lambda lack: lack.reason == Reason.ROBOTS and lack.is_page)
        if denied.has_seed or self._is_most_of_site(denied):
            fix = "If the site is yours, crawl again with --ignore-robots."
            yield _warning(Code.ROBOTS, denied, fix)
        unfollowed = evidence.lacking(lambda u: u.reason == Reason.NOFOLLOW and not u.is_off_site)
        if self._is_most_of_site(unfollowed) and not (
            options.obey_rel_nofollow and self._pages > 1
        ):
            also = ", or without --obey-rel-nofollow" if options.obey_rel_nofollow else ""
            yield _warning(Code.NOFOLLOW, unfollowed, f"Crawl again with --ignore-nofollow{also}.")
        if evidence.pending.urls or self._pages > evidence.seeds.urls:
            return
        if not moved and (away := self._elsewhere()):
            fix = f"Start at {away}, or add --allow-host {site_of(away)}."
            yield _warning(Code.OUT_OF_SCOPE, evidence.seeds, fix)
        for code, fix in (
            (Code.OUTSIDE_PATH, "Start from a folder higher up, or without --same-path."),
            (Code.NOT_INCLUDED, "Add an --include for the pages that lead there, or --sitemaps."),
        ):
            yield _warning(code, Found(evidence.reasons[code], evidence.examples.get(code)), fix)
        if not self._pages and not moved and not denied.has_seed:
            details = (problem.detail for problem in evidence.seed_problems if problem.detail)
            fix = f"{next(details, 'Nothing there leads to a page.')} Check the address."
            yield _warning(Code.NO_PAGES, evidence.seeds, fix)

    def refusals(self) -> Warnings:
        evidence = self._evidence
        to_login = [r for r in evidence.redirects if _leads_to_login(r)]
        logins = evidence.redirecting(to_login).plus(evidence.with_sign(Sign.LOGIN_FORM))
        logins = logins.plus(evidence.lacking(lambda lack: lack.status == 401))
        shut_out = evidence.with_reason(Reason.LOGIN_REQUIRED)
        if shut_out.urls or logins.has_seed or self._is_many(logins):
            fix = "Crawl again with --login, --cookies or --auth, or --exclude what is closed."
            yield _warning(Code.LOGIN_PAGE, shut_out.plus(logins), fix)
        fix = "Have the site's owner let your --user-agent in, or pass a browser's --cookies."
        yield _warning(Code.BOT_CHALLENGE, evidence.with_reason(Reason.BOT_CHALLENGE), fix)
        forbidden = evidence.lacking(lambda u: (u.reason, u.status) == (Reason.CLIENT_ERROR, 403))
        if forbidden.has_seed or self._is_many(forbidden):
            fix = "It may want --login or --cookies, another --user-agent or a longer --delay."
            yield _warning(Code.FORBIDDEN, forbidden, fix)
        missing = evidence.with_reason(Reason.SOFT_404)
        if missing.has_seed or self._is_many(missing):
            fix = "Check the address, and the links; --exclude leaves these out."
            yield _warning(Code.SOFT_404, missing, fix)
        gathered = self._redirects_to_one_place()
        if gathered.urls >= MANY_REDIRECTS and self._is_many(gathered):
            fix = (
                "If that is a consent or login page, pass --cookies or --login; or else --exclude."
            )
            yield _warning(Code.REDIRECTS, gathered, fix)
        retry = f"{self._again('retry')} tries again"
        fix = f"{retry}, and a higher --origin-patience waits longer."
        yield _warning(Code.ORIGIN_GIVEN_UP, evidence.with_reason(Reason.ORIGIN_GIVEN_UP), fix)
        elsewhere = Reason.ORIGIN_GIVEN_UP, Reason.LOGIN_REQUIRED, Reason.SPIDER_ERROR
        dead = evidence.lacking(lambda lack: lack.is_dead_letter and lack.reason not in elsewhere)
        if self._is_many(dead):
            fix = f"{retry}; a longer --delay or --timeout may help."
            yield _warning(Code.DEAD_LETTERS, dead, fix)

    def scripts(self) -> Warnings:
        evidence, beginning = self._evidence, self._evidence.beginning
        shells = evidence.with_sign(Sign.SCRIPT_SHELL)
        share = SHARE_OF_SHELLS if shells.urls > 1 else SHARE_OF_ONE_SHELL
        are_many = shells.urls >= min(MANY_SHELLS, share * self._pages)
        if shells.has_seed or (are_many and (self._has_ended or shells.urls >= MANY_SHELLS)):
            yield _warning(Code.SCRIPT_SHELLS, shells, "Crawl again with --render auto.")
        linking = evidence.signs[Sign.HASH_ROUTES]
        routes = Found(
            linking.pages or beginning.hash_seeds,
            linking.hash_route or beginning.hash_seed or linking.example,
        )
        if not self._options.hash_routes:
            flags = "--hash-routes" if self._options.render else "--render auto --hash-routes"
            yield _warning(Code.HASH_ROUTES, routes, f"Crawl again with {flags}.")

    def browser(self) -> Warnings:
        evidence = self._evidence
        flags = suggested(evidence.details.get(Sign.POST_REFUSED, []), "--allow-post")
        fix = f"If it only reads, crawl again with {flags}."
        yield _warning(Code.POST_REFUSED, evidence.with_sign(Sign.POST_REFUSED), fix)
        fix = f"Crawl again with {suggested(evidence.details.get(Sign.UNCLICKED, []), '--click')}."
        yield _warning(Code.LOAD_MORE, evidence.with_sign(Sign.UNCLICKED), fix)
        more = min(10 * self._options.max_actions, MOST_ACTIONS)
        fix = f"Crawl again with --max-actions {more}."
        yield _warning(Code.MAX_ACTIONS, evidence.with_sign(Sign.ACTIONS_SPENT), fix)
        cause = next(iter(evidence.details.get(Sign.UNFINISHED, ())), "")
        fix = f"{cause} Mend that, and crawl again."
        yield _warning(Code.PARTLY_RENDERED, evidence.with_sign(Sign.UNFINISHED), fix)

    def selectors(self) -> Warnings:
        evidence, options = self._evidence, self._options
        if not self._has_ended and self._pages < PAGES_TO_JUDGE_SELECTORS:
            return
        read = Found(self._pages, evidence.filled_fields.get(ANY_PAGE, evidence.seeds.example))
        name = self._crawl.name
        if (options.spider or options.each) and not evidence.items:
            if evidence.reasons[Reason.SPIDER_ERROR]:
                return  # the diagnosis says so
            if options.spider:
                fix = f"Try the spider with `crawlctl parse {name} URL --spider FILE`."
                yield _warning(Code.NO_ITEMS, read, fix)
            else:
                fix = f"Mend --each {shlex.quote(options.each or '')}; {_try(name, '--each')}"
                yield _warning(Code.SELECTOR, read, fix)
        elif ANY_PAGE in evidence.filled_fields:
            for spec in options.extract:
                if spec.partition("=")[0].strip(" []") not in evidence.filled_fields:
                    fix = f"Mend --extract {shlex.quote(spec)}; {_try(name, '--extract')}"
                    yield _warning(Code.SELECTOR, read, fix)

    def _elsewhere(self) -> str | None:
        """Where a seed that gave no other page leads: by a refresh, or to a subdomain."""
        evidence = self._evidence
        if not (away := evidence.examples.get(Reason.OUT_OF_SCOPE)):
            return None
        domain = host_of(evidence.seeds.example or away).removeprefix("www.")
        refreshes = evidence.with_sign(Sign.REFRESH_ELSEWHERE).has_seed
        return away if refreshes or host_of(away).endswith(f".{domain}") else None

    def _redirects_to_one_place(self) -> Found:
        by_place: defaultdict[str, list[Redirect]] = defaultdict(list)
        for redirect in self._evidence.redirects:
            if not _leads_to_login(redirect):
                by_place[_place(redirect)].append(redirect)
        if not by_place:
            return NOTHING
        place = max(by_place, key=lambda place: len(by_place[place]))
        return self._evidence.redirecting(by_place[place], place)

    def _is_many(self, found: Found) -> bool:
        share = found.urls / max(1, found.urls + self._pages)
        return any(found.urls >= urls and share >= least for urls, least in MANY)

    def _is_most_of_site(self, found: Found) -> bool:
        factor = 1 if self._pages <= FEW_PAGES else KEPT_OUT_FACTOR
        return not self._evidence.pending.urls and found.urls >= factor * self._pages

    def _with(self, flag: str) -> str:
        return f"`crawlctl resume {self._crawl.name} {flag}`" if self._is_kept else f"`{flag}`"

    def _again(self, command: str) -> str:
        return f"`crawlctl {command} {self._crawl.name}`" if self._is_kept else "Another run"


def _try(name: str, flag: str) -> str:
    return f"`crawlctl export {name} {flag} ...` tries another. For JSON, begin with json:."


def _has_left_scope(redirect: Redirect) -> bool:
    is_out = redirect.target_reason in (Reason.OUT_OF_SCOPE, Reason.LINK_CHECKED)
    return is_out and not _leads_to_login(redirect)


def _leads_to_login(redirect: Redirect) -> bool:
    return looks_like_login(redirect.target) and not looks_like_login(redirect.url)


def _place(redirect: Redirect) -> str:
    """Its target, less a query that only tells the way back."""
    place, _, query = redirect.target.partition("?")
    own = unquote(path_of(redirect.url))
    values = (value for name, value in parse_qsl(query) if name.lower() not in _NAMES_OF_PAGES)
    return place if own != "/" and any(own in unquote(v) for v in values) else redirect.target
