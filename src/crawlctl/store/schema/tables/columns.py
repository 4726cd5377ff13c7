"""Shorthands for declaring tables."""

from typing import Any

from sqlalchemy import Column, DateTime, Identity, Index, MetaData, SmallInteger, text

metadata = MetaData(
    naming_convention={"pk": "%(table_name)s_pkey", "fk": "%(table_name)s_%(column_0_name)s_fkey"}
)
Time = DateTime(timezone=True)
NOW = "clock_timestamp()"


def key(name: str, type_: Any, *extras: Any) -> Column[Any]:
    generated = any(isinstance(extra, Identity) for extra in extras)
    return Column(name, type_, *extras, primary_key=True, autoincrement=generated)


def shard() -> Column[Any]:
    """The last part of a key, which keeps a crawl's open commits off each other's rows."""
    return Column("shard", SmallInteger, primary_key=True, autoincrement=False, server_default="0")


def required(
    name: str, type_: Any, default: str | None = None, *, key: str | None = None
) -> Column[Any]:
    server_default = text(default) if default else None
    return Column(name, type_, nullable=False, server_default=server_default, key=key)


def partial(name: str, *columns: Any, where: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where))
