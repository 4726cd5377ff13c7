"""What a spider yields to have a URL requested."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from crawlctl.rules.requests import MAX_PRIORITY

if TYPE_CHECKING:
    from crawlctl.reading.spiders.page import SpiderPage


@dataclass(frozen=True)
class Follow:
    """A URL to request, which may be relative to the page. Only its first `Follow` counts.

    `callback` is a top-level function of the spider, by default `parse`. It gets `data` as
    `page.data`, by way of JSON. A higher `priority` goes first among its origin's URLs.
    A POST sends `json` or `form`. It may be repeated after a crash, so use it only for queries.
    """

    url: str
    _: KW_ONLY
    callback: "Callable[[SpiderPage], object] | None" = None
    data: Mapping[str, Any] | None = None
    priority: int = 0
    method: str = "GET"
    json: Any = None
    form: Mapping[str, Any] | Sequence[tuple[str, Any]] | None = None

    def __post_init__(self) -> None:
        """Checked here, so that the traceback shows the line that made it."""
        if not isinstance(self.url, str):
            fix = "did a selector match nothing?" if self.url is None else "is .get() missing?"
            raise TypeError(f"Follow needs a URL as text, not {type(self.url).__name__}; {fix}")
        if not isinstance(self.data, Mapping | None):
            raise TypeError("Follow's data must be a dict.")
        if not isinstance(self.priority, int) or abs(self.priority) > MAX_PRIORITY:
            raise ValueError(f"Follow's priority must be a whole number within ±{MAX_PRIORITY:,}.")
        if str(self.method).upper() not in ("GET", "POST"):
            raise ValueError(f"Follow's method must be GET or POST, not {self.method!r}.")
        if self.json is not None and self.form is not None:
            raise ValueError("Follow takes json or form, but not both.")
        if self.method.upper() == "GET" and (self.json is not None or self.form is not None):
            raise ValueError('Follow sends json or form only with method="POST".')
        if not (isinstance(self.form, Mapping | None) or _is_pairs(self.form)):
            raise TypeError("Follow's form must be a dict, or a list of pairs.")


def _is_pairs(value: object) -> bool:
    return isinstance(value, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in value
    )
