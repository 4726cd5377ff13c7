"""A crawl's login, which its workers share. One batch at a time has the turn to renew it."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypedDict

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Delete,
    Insert,
    Integer,
    Text,
    Update,
    and_,
    case,
    delete,
    exists,
    func,
    null,
    or_,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB, insert

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.states import State
from crawlctl.store.database import Database, Statement, as_json, repeated_on_conflict
from crawlctl.store.expressions import CLOCK, CRAWL, ENDED, total
from crawlctl.store.queries import crawls
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.queue import cookies
from crawlctl.store.queue.revivals import requeue
from crawlctl.store.records import Token
from crawlctl.store.schema.tables import batch, cookie, counts, crawl, login, run, url

URLS_SEARCHED = 1000  # for pages to probe the login with

_BATCH = param("batch", BigInteger)
_NUMBER = param("number", Integer)


class MadeLogin(TypedDict, total=False):
    """What logging in gave, besides cookies."""

    form_url: str
    form_selector: str  # CSS that finds the form on any page
    landing: str  # where the form led
    headers: list[str]  # that a spider's login left on its client


class LoginRow(NamedTuple):
    number: int = 0
    made: MadeLogin | None = None
    failures: int = 0
    shut_out: int = 0
    refusal: str | None = None
    clean_page: str | None = None
    holder: int | None = None  # only if that batch is alive


def _is_held() -> ColumnElement[bool]:
    return exists().where(batch.c.id == login.c.holder, batch.c.expires_at > CLOCK).correlate(login)


@query(LoginRow)
def _read() -> AnySelect:
    holder = case((_is_held(), login.c.holder)).label("holder")
    columns = login.c["number", "made", "failures", "shut_out", "refusal", "clean_page"]
    return select(*columns, holder).where(login.c.crawl_id == CRAWL)


async def read(database: Database, crawl_id: int) -> LoginRow:
    return await _read.first(database, crawl=crawl_id) or LoginRow()


@statement
def _create() -> Insert:
    existing = select(crawl.c.id).where(crawl.c.id == CRAWL)
    return insert(login).from_select(["crawl_id"], existing).on_conflict_do_nothing()


@query(LoginRow)
def _take() -> Update:
    is_free = or_(login.c.holder == _BATCH, ~_is_held())
    return (
        update(login)
        .where(login.c.crawl_id == CRAWL, login.c.number == _NUMBER, is_free)
        .values(holder=_BATCH)
        .returning(*login.c[LoginRow._fields])
    )


async def take_turn(database: Database, token: Token, number: int) -> LoginRow | None:
    """None if another batch has it, or if the login with that number has been replaced."""
    await _create.run(database, crawl=token.crawl_id)
    return await _take.first(database, crawl=token.crawl_id, batch=token.batch_id, number=number)


@statement
def _end_turn() -> Update:
    is_ours = and_(login.c.crawl_id == CRAWL, login.c.holder == _BATCH)
    new = {name: param(name, Integer) for name in ("failures", "shut_out")}
    return update(login).where(is_ours).values(holder=null(), **new)


async def end_turn(database: Database, token: Token, failures: int, shut_out: int) -> None:
    await _end_turn.run(
        database, crawl=token.crawl_id, batch=token.batch_id, failures=failures, shut_out=shut_out
    )


@statement
def _note_clean_page() -> Update:
    is_unknown = and_(login.c.crawl_id == CRAWL, login.c.clean_page.is_(None))
    return update(login).where(is_unknown).values(clean_page=param("page", Text))


async def note_clean_page(database: Database, crawl_id: int, page: str) -> None:
    await _create.run(database, crawl=crawl_id)
    await _note_clean_page.run(database, crawl=crawl_id, page=page)


def _update_in_turn() -> Update:
    return (
        update(login)
        .where(login.c.crawl_id == CRAWL, login.c.holder == _BATCH)
        .returning(login.c.number)
    )


@scalar(int)
def _replace() -> Update:
    return _update_in_turn().values(number=login.c.number + 1, made=param("made", JSONB))


@statement
def _forget_cookies() -> Delete:
    return delete(cookie).where(cookie.c.crawl_id == CRAWL)


@repeated_on_conflict
async def replace(
    database: Database, token: Token, made: MadeLogin, jar: Iterable[dict[str, Any]]
) -> bool:
    """Store a new login, with the crawl's only cookies from now on. False if the turn was lost.

    The crawl's revision rises, so that no batch can commit a cookie of the old login over these.
    """
    crawl_id = token.crawl_id
    async with crawls.locked(database, crawl_id) as (connection, _):
        turn = {"crawl": crawl_id, "batch": token.batch_id}
        if await _replace.first(connection, made=as_json(made), **turn) is None:
            return False
        await _forget_cookies.run(connection, crawl=crawl_id)
        await connection.execute(*cookies.saving(crawl_id, jar))
        await connection.execute(*crawls.revising(crawl_id))
    return True


@scalar(int)
def _refuse() -> Update:
    return _update_in_turn().values(refusal=param("refusal", Text))


@scalar(bool)
def _is_worth_pausing() -> AnySelect:
    pages = select(total(func.sum(counts.c.urls))).filter_by(
        crawl_id=CRAWL, outcome=Outcome.FETCHED
    )
    has_pages = pages.scalar_subquery() > 0
    # A paused run keeps the next from beginning, which would send the same password.
    is_scheduled = exists().where(run.c.crawl_id == CRAWL, run.c.repeats.is_not(None))
    return select(or_(has_pages, is_scheduled))


@repeated_on_conflict
async def refuse(database: Database, token: Token, refusal: str) -> None:
    """Nobody logs in again until `resume`. The crawl pauses, or fails if it never got in."""
    crawl_id = token.crawl_id
    async with crawls.locked(database, crawl_id) as (connection, _):
        turn = {"crawl": crawl_id, "batch": token.batch_id}
        if await _refuse.first(connection, refusal=refusal, **turn) is None:
            return
        if await _is_worth_pausing.one(connection, crawl=crawl_id):
            stopping = crawls.setting_state(crawl_id, State.PAUSED, [State.RUNNING])
        else:
            stopping = crawls.setting_state(crawl_id, State.FAILED, [State.RUNNING], error=refusal)
        await connection.execute(*stopping)


@statement
def _start_over() -> Update:
    is_new = param("is_new", Boolean)
    return (
        update(login)
        .where(login.c.crawl_id == CRAWL, or_(is_new, login.c.refusal.is_not(None)))
        .values(number=login.c.number + 1, made=case((~is_new, login.c.made)))
        .values(holder=null(), failures=0, shut_out=0, refusal=null())
    )


@statement
def _requeue_shut_out() -> Update:
    return requeue(url.c.reason == Reason.LOGIN_REQUIRED)


def starting_over(crawl_id: int, *, drops_session: bool) -> list[Statement]:
    """For a command that has the crawl go on. Needs the crawl's lock."""
    starting = _start_over.bound(crawl=crawl_id, is_new=drops_session)
    return [_create.bound(crawl=crawl_id), starting] if drops_session else [starting]


def retrying_shut_out(crawl_id: int) -> Statement:
    """Needs the crawl's lock."""
    return _requeue_shut_out.bound(crawl=crawl_id)


@scalar(str)
def _first_pages() -> AnySelect:
    first = select(url).where(ENDED).order_by(url.c.seq).limit(URLS_SEARCHED).subquery()
    return (
        select(first.c.url)
        .where(first.c.outcome == Outcome.FETCHED, first.c.kind == UrlKind.PAGE)
        .where(func.starts_with(first.c.url, param("prefix", Text)))
        .where(func.json_extract_path(first.c.request, "post").is_(None))
        .order_by(first.c.seq)
        .limit(param("limit", Integer))
    )


async def first_pages(database: Database, crawl_id: int, origin: str, limit: int) -> list[str]:
    """The earliest that the crawl fetched from the origin."""
    return await _first_pages.all(database, crawl=crawl_id, prefix=f"{origin}/", limit=limit)
