"""Sending a transaction's large values ahead of its statements.

Over a slow link, a statement's parameters can take minutes to arrive, and all that time the
transaction would keep the locks of the statements before it. So large ones are sent first, and
wait on the server in settings that last for the transaction.
"""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

Params = Mapping[str, Any] | None
Statement = tuple[str, Params]

LARGE_SECONDS = 0.5  # a value that takes longer to send is large
LARGE = 64_000  # bytes, on a link of 1 Mbit/s or of unknown speed

_KEEP = "SELECT FROM set_config(%(setting)s, %(value)b::text, true)"


class Link:
    """What is large depends on its speed, since sending ahead costs the server 20 ms a megabyte."""

    def __init__(self) -> None:
        self._large: float = LARGE

    def is_large(self, statement: Statement) -> bool:
        return any(_size(value) > self._large for value in _values(statement))

    def sent_ahead(
        self, statements: Sequence[Statement]
    ) -> tuple[list[Statement], list[Statement]]:
        """Statements that upload the large values, and the given ones as they read them back.

        Only text, bytes and lists of them are sent ahead, and only if each use has a `::` cast.
        """
        uploads: list[Statement] = []
        readers: list[Statement] = []
        for query, params in statements:
            for name, value in (params or {}).items():
                use = rf"%\({name}\)[sb]"
                if _size(value) > self._large and not re.search(f"{use}(?!::)", query):
                    setting = f"crawlctl.upload_{len(uploads)}"
                    uploads.append((_KEEP, {"setting": setting, "value": value}))
                    # In a subquery, the value is as unknown to the planner as a parameter's.
                    query = re.sub(use, f"(SELECT current_setting('{setting}'))", query)
            readers.append((query, params))
        return uploads, readers

    @contextmanager
    def timing(self, statements: Sequence[Statement]) -> Iterator[None]:
        """The link is at least as quick as these statements were. A failure voids that."""
        began_at = time.perf_counter()
        try:
            yield
        except Exception:
            self._large = LARGE
            raise
        if (size := sum(_size(_values(statement)) for statement in statements)) > LARGE:
            self._large = max(LARGE, size / (time.perf_counter() - began_at) * LARGE_SECONDS)


def _values(statement: Statement) -> list[object]:
    return list((statement[1] or {}).values())


def _size(value: object) -> int:
    if isinstance(value, list):
        return sum(map(_size, value))
    return len(value) if isinstance(value, str | bytes) else 0
