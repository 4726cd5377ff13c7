"""Sending a transaction's large values ahead of its statements.

Over a slow link, a statement's parameters can take minutes to arrive, and all that time the
transaction would keep the locks of the statements before it. So large ones are sent first, and
wait on the server in settings that last for the transaction.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

Params = Mapping[str, Any] | None
Statement = tuple[str, Params]

LARGE = 64_000  # bytes: half a second at 1 Mbit/s

_KEEP = "SELECT FROM set_config(%(setting)s, %(value)b::text, true)"


def sent_ahead(statements: Sequence[Statement]) -> tuple[list[Statement], list[Statement]]:
    """Statements that upload the large values, and the given ones as they read them back.

    Only text, bytes and lists of them are sent ahead, and only if each use has a `::` cast.
    """
    uploads: list[Statement] = []
    readers: list[Statement] = []
    for query, params in statements:
        for name, value in (params or {}).items():
            if _size(value) > LARGE and not re.search(rf"%\({name}\)[sb](?!::)", query):
                setting = f"crawlctl.upload_{len(uploads)}"
                uploads.append((_KEEP, {"setting": setting, "value": value}))
                # In a subquery, the value is as unknown to the planner as a parameter's.
                query = re.sub(rf"%\({name}\)[sb]", f"(SELECT current_setting('{setting}'))", query)
        readers.append((query, params))
    return uploads, readers


def is_large(statement: Statement) -> bool:
    return any(_size(value) > LARGE for value in (statement[1] or {}).values())


def _size(value: object) -> int:
    if isinstance(value, list):
        return sum(map(_size, value))
    return len(value) if isinstance(value, str | bytes) else 0
