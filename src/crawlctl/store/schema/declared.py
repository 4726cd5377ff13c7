"""The whole schema as it stands after the last migration.

Real databases are made by the migrations. A test builds this beside one and holds the two equal,
so a change to the schema is made twice: here, to be read, and in a new migration.
"""

from importlib.resources import files

from sqlalchemy import Connection

from crawlctl.store.schema.tables import metadata
from crawlctl.store.schema.triggers import TRIGGERS


def create_declared(connection: Connection) -> None:
    metadata.create_all(connection)
    for script in (_read("storage.sql"), _read("functions.sql"), *TRIGGERS, _read("views.sql")):
        connection.exec_driver_sql(script)


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
