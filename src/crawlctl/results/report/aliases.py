"""Which page a URL gives in the end, by its redirects or its www twin."""

from collections.abc import Iterable

from crawlctl.rules.admission import MAX_REDIRECTS
from crawlctl.store.queries.targets import Alias


def final_keys(aliases: Iterable[Alias]) -> dict[bytes, bytes]:
    """By the key of each alias. That of a loop leads to another alias."""
    following = {alias.key: alias.stands_for for alias in aliases}
    final = {}
    for key, end in following.items():
        for _ in range(MAX_REDIRECTS):
            if end not in following:
                break
            end = following[end]
        final[key] = end
    return final
