"""Freeing the bodies and packs that no crawl needs, without ever making a commit wait long."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Delete,
    Insert,
    LargeBinary,
    Text,
    delete,
    func,
    insert,
    null,
    select,
)

from crawlctl.rules.errors import BodyStoreUnavailable
from crawlctl.store.database import Database
from crawlctl.store.expressions import CRAWL, among, has_row
from crawlctl.store.objects import MARKER, batch_of, folder_at
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.schema.tables import (
    batch,
    body,
    crawl,
    deleted_folder,
    loose_bodies,
    pack,
)

# Workers up to 0.7.0 lock no body. They share this advisory lock for all of a commit instead.
OLD_WRITERS_LOCK = 3, 0
TRIES, PAUSE = 100, 0.03  # for bodies that an open commit may be about to point to
# A worker that was frozen may yet write a pack for a crawl that has been deleted.
FOLDER_WATCHED_FOR = timedelta(days=7)

_ID = param("id", BigInteger)


@dataclass
class Freed:
    bodies: int = 0  # in PostgreSQL
    packs: int = 0
    pack_bytes: int = 0
    failures: list[str] = field(default_factory=list)  # a sentence for each store


@statement
def _loosen() -> Insert:
    return insert(loose_bodies).values(hashes=param("hashes", ARRAY(LargeBinary)))


async def free_if_unused(database: Database, hashes: list[bytes]) -> None:
    await _loosen.run(database, hashes=hashes)
    await free_bodies(database)


@scalar(int)
def _loose() -> AnySelect:
    """Those of a live batch are about to be committed."""
    is_abandoned = ~has_row(batch, id=loose_bodies.c.batch_id)
    return select(loose_bodies.c.id).where(is_abandoned).order_by(loose_bodies.c.id)


class _Swept(NamedTuple):
    freed: int
    is_done: bool


@query(_Swept)
def _free() -> AnySelect:
    """It waits for no lock, since commits would queue behind it. What is locked stays for now.

    The trigger `spare_used_body` tests each body again once it is locked.
    """
    hashes = select(func.unnest(loose_bodies.c.hashes)).where(loose_bodies.c.id == _ID)
    is_used = func.is_body_used(body.c.sha256, type_=Boolean)
    unused = select(body.c.sha256).where(among(body.c.sha256, hashes), ~is_used).cte("unused")
    no_old_writer = select(func.pg_try_advisory_xact_lock(*OLD_WRITERS_LOCK)).scalar_subquery()
    locked = (
        select(body.c.sha256)
        .where(among(body.c.sha256, select(unused)), no_old_writer)
        .with_for_update(skip_locked=True)
        .cte("locked")
    )
    gone = delete(body).where(among(body.c.sha256, select(locked))).returning(body.c.sha256)
    n_unused, n_locked, n_gone = (
        select(func.count()).select_from(rows).scalar_subquery()
        for rows in (unused, locked, gone.cte("gone"))
    )
    is_done = n_unused == n_locked
    done = delete(loose_bodies).where(loose_bodies.c.id == _ID, is_done).cte("done")
    return select(n_gone.label("freed"), is_done.label("is_done")).add_cte(done)


async def free_bodies(database: Database) -> int:
    """Of the loose ones, those that nothing points to. Any that stay locked are for next time."""
    freed, left = 0, await _loose.all(database)
    for _ in range(TRIES):
        swept = {loose_id: await _free.one(database, id=loose_id) for loose_id in left}
        freed += sum(each.freed for each in swept.values())
        if not (left := [loose_id for loose_id, each in swept.items() if not each.is_done]):
            break
        await asyncio.sleep(PAUSE)
    return freed


@statement
def _forget_folder() -> Delete:
    is_old = deleted_folder.c.deleted_at < func.now() - FOLDER_WATCHED_FOR
    return delete(deleted_folder).where(deleted_folder.c.url == param("url", Text), is_old)


async def empty_folder(database: Database, url: str, freed: Freed) -> None:
    """That of a crawl which has been deleted."""
    async for sizes in folder_at(url).packs():
        await _delete_packs(url, sizes, sizes, freed)
    await folder_at(url).delete([MARKER])
    await _forget_folder.run(database, url=url)


@scalar(str)
def _orphans() -> AnySelect:
    """A batch's row goes only after its last commit has ended, so no later one can record these."""
    names, batches = param("names", ARRAY(Text)), param("batches", ARRAY(BigInteger))
    listed = func.unnest(names, batches).table_valued("name", "batch_id").render_derived()
    return select(listed.c.name).where(
        ~has_row(batch, id=listed.c.batch_id), ~has_row(pack, crawl_id=CRAWL, name=listed.c.name)
    )


async def _free_orphans(database: Database, crawl_id: int, url: str, freed: Freed) -> None:
    async for sizes in folder_at(url).packs():
        listed = {"names": list(sizes), "batches": list(map(batch_of, sizes))}
        orphans = await _orphans.all(database, binary=False, crawl=crawl_id, **listed)
        await _delete_packs(url, orphans, sizes, freed)


async def _delete_packs(
    url: str, names: Collection[str], sizes: dict[str, int], freed: Freed
) -> None:
    await folder_at(url).delete(list(names))
    freed.packs += len(names)
    freed.pack_bytes += sum(sizes[name] for name in names)


class _Known(NamedTuple):
    url: str
    crawl_id: int | None  # None if it has been deleted


@query(_Known)
def _folders() -> AnySelect:
    live = select(crawl.c.body_folder.label("url"), crawl.c.id.label("crawl_id"))
    deleted = select(deleted_folder.c.url, null())
    return select(live.where(crawl.c.body_folder.is_not(None)).union_all(deleted).subquery())


async def sweep(database: Database) -> Freed:
    """It looks only into folders that this database has made. A store that fails stops no other."""
    freed = Freed(bodies=await free_bodies(database))
    failed: set[str] = set()
    for url, crawl_id in await _folders.all(database):
        if (store := folder_at(url).store_url) in failed:
            continue
        try:
            if crawl_id is None:
                await empty_folder(database, url, freed)
            else:
                await _free_orphans(database, crawl_id, url, freed)
        except BodyStoreUnavailable as error:
            failed.add(store)
            freed.failures.append(str(error))
    return freed
