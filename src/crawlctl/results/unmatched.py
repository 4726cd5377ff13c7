"""The selectors of an export's --extract that have matched in no row."""

import shlex
from collections.abc import Mapping

from crawlctl.reading.fields import field_shapes
from crawlctl.results.export import Export
from crawlctl.store.queue.fields import is_filled


class Unmatched:
    def __init__(self, export: Export) -> None:
        specs = export.request.extract
        self._export = export
        self._specs = dict(zip(field_shapes(specs), specs, strict=True))
        self._has_rows = False

    def note(self, fields: Mapping[str, object]) -> None:
        self._has_rows = True
        for name in [name for name in self._specs if is_filled(fields.get(name))]:
            del self._specs[name]

    def warn(self) -> None:
        for spec in self._specs.values() if self._has_rows else ():
            self._export.on_message(
                f"Warning: --extract {shlex.quote(spec)} matched on no page; `crawlctl show "
                f"{self._export.crawl.name} URL --raw` prints one. For JSON, begin with json:."
            )
