"""What a crawl did not get of its own sites, for its warnings. Each query reads only a sample."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    FromClause,
    Join,
    SmallInteger,
    Text,
    and_,
    case,
    func,
    select,
    text,
    true,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome, Reason, Sign
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import CRAWL, row_of, value_of
from crawlctl.store.queries.progress import first_ended
from crawlctl.store.query import AnySelect, param, query, scalar
from crawlctl.store.schema.tables import filled_field, page, url
from crawlctl.store.schema.tables.frontier import IS_LACKING

SAMPLE = 2000  # URLs with one reason
MOST_SIGNS = 10_000

Source = Database | Connection

# Nobody misses a video or a disk image for being over --max-page-size.
_DOWNLOAD = (
    r"(?i)\.(zip|gz|tgz|bz2|xz|zst|7z|rar|tar|iso|dmg|exe|msi|pkg|deb|rpm|whl|jar|apk"
    r"|mp[34]|m4[av]|mov|mkv|avi|webm|wav|ogg|flac)(\?|$)"
)


class Lack(NamedTuple):
    """URLs that are alike in the fields before `urls`."""

    reason: str
    status: int | None
    is_dead_letter: bool
    is_download: bool
    is_page: bool  # and no sitemap
    is_off_site: bool  # told only for nofollow, which is applied before the scope
    urls: int
    has_seed: bool
    example: str


def _site(address: ColumnElement[str]) -> ColumnElement[str]:
    return func.regexp_replace(func.split_part(address, "/", 3), "^www[.]", "", type_=Text)


@query(Lack)
def _by_reason() -> AnySelect:
    wanted = func.unnest(param("reasons", ARRAY(Text))).table_valued("code").render_derived()
    sample = (
        select(*url.c["id", "url", "reason", "status", "dead_letter", "depth", "kind", "found_on"])
        .where(url.c.crawl_id == CRAWL, url.c.reason == wanted.c.code, text(IS_LACKING))
        .order_by(url.c.id)
        .limit(SAMPLE)
        .lateral()
    )
    linking = value_of(url.c.url, id=sample.c.found_on)
    is_off_site = case(
        (sample.c.reason == Reason.NOFOLLOW, _site(sample.c.url) != _site(linking)), else_=False
    )
    judged = select(sample, is_off_site.label("is_off_site")).select_from(
        wanted.join(sample, true())
    )
    row = judged.subquery().c
    alike = (
        row.reason,
        row.status,
        row.dead_letter.label("is_dead_letter"),
        row.url.regexp_match(_DOWNLOAD).label("is_download"),
        (row.kind == UrlKind.PAGE).label("is_page"),
        row.is_off_site,
    )
    urls = func.array_agg(aggregate_order_by(row.url, row.id), type_=ARRAY(Text))
    return (
        select(
            *alike,
            func.count().label("urls"),
            func.bool_or(and_(row.depth == 0, row.kind == UrlKind.PAGE)).label("has_seed"),
            urls[1].label("example"),
        )
        .group_by(*alike)
        .order_by(func.min(row.id))
    )


async def by_reason(source: Source, crawl_id: int, reasons: Sequence[str]) -> list[Lack]:
    return await _by_reason.all(source, crawl=crawl_id, reasons=list(reasons))


class Redirect(NamedTuple):
    url: str
    is_seed: bool
    target: str
    target_reason: str | None


@query(Redirect)
def _redirects() -> AnySelect:
    own = select(*url.c["id", "url", "depth"]).where(
        url.c.crawl_id == CRAWL,
        url.c.reason.is_(None),
        url.c.kind == UrlKind.PAGE,
        text(IS_LACKING),
    )
    # From both ends, since a site may begin to turn a crawl away at any time.
    order = url.c.reason, url.c.id
    ends = (own.order_by(*order), own.order_by(*(column.desc() for column in order)))
    sample = ends[0].limit(SAMPLE // 2).union(ends[1].limit(SAMPLE // 2)).subquery()
    target = row_of(url, crawl_id=CRAWL, key=value_of(page.c.redirect_to, url_id=sample.c.id))
    return (
        select(
            sample.c.url,
            (sample.c.depth == 0).label("is_seed"),
            target.c.url.label("target"),
            target.c.reason.label("target_reason"),
        )
        .select_from(sample.join(target, true()))
        .order_by(sample.c.id)
    )


async def redirects(source: Source, crawl_id: int) -> list[Redirect]:
    return await _redirects.all(source, crawl=crawl_id)


class Signed(NamedTuple):
    pages: int
    has_seed: bool | None
    example: str | None
    hash_route: str | None  # on the example


def _pages_with_signs(most: int) -> tuple[FromClause, Join]:
    wanted = func.unnest(param("signs", ARRAY(SmallInteger))).table_valued("bits").render_derived()
    sample = (
        select(url.c.id, url.c.depth, url.c.detail)
        .where(url.c.crawl_id == CRAWL, url.c.signs == wanted.c.bits, url.c.signs != 0)
        .where(url.c.kind == UrlKind.PAGE, url.c.outcome == Outcome.FETCHED)
        .order_by(url.c.id)
        .limit(most)
        .lateral()
    )
    return sample, wanted.join(sample, true())


def _values_with(sign: Sign, possible: Sign) -> list[int]:
    """The index is by value, so each one that has this bit is looked up."""
    return [bits for bits in range(possible + 1) if bits & sign and bits & possible == bits]


@query(Signed)
def _signed() -> AnySelect:
    sample, source = _pages_with_signs(MOST_SIGNS)
    found = (
        select(
            func.count().label("pages"),
            func.bool_or(sample.c.depth == 0).label("has_seed"),
            func.min(sample.c.id).label("id"),
        )
        .select_from(source)
        .subquery()
    )
    faults = value_of(page.c.faults, url_id=found.c.id)
    return select(
        found.c.pages,
        found.c.has_seed,
        value_of(url.c.url, id=found.c.id).label("example"),
        faults["hash_route"].as_string().label("hash_route"),
    )


async def with_sign(source: Source, crawl_id: int, sign: Sign, possible: Sign) -> Signed:
    return await _signed.one(source, crawl=crawl_id, signs=_values_with(sign, possible))


@scalar(str)
def _details() -> AnySelect:
    sample, source = _pages_with_signs(SAMPLE)
    details = select(sample.c.detail).select_from(source).where(sample.c.detail.is_not(None))
    return details.group_by(sample.c.detail).order_by(func.min(sample.c.id)).limit(SAMPLE)


async def details_with_sign(source: Source, crawl_id: int, sign: Sign, possible: Sign) -> list[str]:
    return await _details.all(source, crawl=crawl_id, signs=_values_with(sign, possible))


class Beginning(NamedTuple):
    """How the crawl began: of the first URLs to end."""

    urls: int
    pages: int  # of its own sites, and fetched
    hash_seeds: int  # that were given with a route after the `#`
    hash_seed: str | None


@query(Beginning)
def _beginning() -> AnySelect:
    first = first_ended().c
    is_page = and_(first.kind == UrlKind.PAGE, first.outcome == Outcome.FETCHED, first.charged)
    is_routed = and_(first.found_on.is_(None), first.original_url.regexp_match("#(!/?|/)[^/]"))
    return select(
        func.count().label("urls"),
        func.count().filter(is_page).label("pages"),
        func.count().filter(is_routed).label("hash_seeds"),
        func.min(first.original_url).filter(is_routed).label("hash_seed"),
    )


async def beginning(source: Source, crawl_id: int) -> Beginning:
    return await _beginning.one(source, crawl=crawl_id)


@scalar(str)
def _first_pending() -> AnySelect:
    is_pending = url.c.crawl_id == CRAWL, url.c.outcome == Outcome.PENDING
    return select(url.c.url).where(*is_pending).order_by(url.c.id).limit(1)


async def first_pending(source: Source, crawl_id: int) -> str | None:
    return await _first_pending.first(source, crawl=crawl_id)


class _Filled(NamedTuple):
    name: str
    first_url: str


@query(_Filled)
def _filled_fields() -> AnySelect:
    return select(*filled_field.c[_Filled._fields]).where(filled_field.c.crawl_id == CRAWL)


async def filled_fields(source: Source, crawl_id: int) -> dict[str, str]:
    return dict(await _filled_fields.all(source, crawl=crawl_id))
