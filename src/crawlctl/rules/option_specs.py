"""How a field of `CrawlOptions` is declared as an option."""

import dataclasses
from dataclasses import dataclass
from typing import TypeVar

from crawlctl.rules.values import Kind

T = TypeVar("T")


@dataclass(frozen=True)
class Spec:
    group: str
    kind: Kind
    effect: str
    adjustable: bool  # `resume` may change it
    secret: bool  # stored only in PostgreSQL, masked everywhere else


def option(
    group: str,
    default: T,
    kind: Kind,
    effect: str,
    *,
    adjustable: bool = False,
    secret: bool = False,
) -> T:
    spec = Spec(group, kind, effect, adjustable, secret)
    return dataclasses.field(default=default, repr=not secret, metadata={"spec": spec})
