"""CSS selectors, with an optional `@attribute`: on lxml where it can be, and else by soupsieve."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from lxml.etree import Element

from crawlctl.reading.html import one_line
from crawlctl.reading.selectors.css_steps import SCOPE, Step, follow, select
from crawlctl.reading.selectors.css_syntax import BOOLEAN_ATTRIBUTES, split_list, steps_of
from crawlctl.reading.selectors.page import WHOLE_PAGE, Page
from crawlctl.reading.selectors.trees import Tree
from crawlctl.reading.selectors.values import attribute_value, element_value, text_value
from crawlctl.rules.errors import UsageError

if TYPE_CHECKING:
    from bs4 import Tag
    from soupsieve import SoupSieve

Chains = Sequence[Sequence[Step]]  # one for each selector of a comma-separated list

# An @ that belongs to the selector is escaped, or has a closing bracket after it.
_ATTRIBUTE = re.compile(r"(?<!\\)@([\w:.-]*)\Z")
_BESIDE_SCOPE = re.compile(r":scope[^\s,>]*\s*[+~]", re.IGNORECASE)
# For a selector that is refused, the first whose pattern it matches.
_FIXES = (
    (r"::(?:text|attr)", "Leave out ::text, and write ::attr(href) as @href."),
    (r"\A\(?\.?/", "If it is XPath, begin it with xpath:."),
    (r"\A\$", "For JSON, write JMESPath like 'json:items[].name'."),
    (r"\Acss:", "CSS needs no prefix; leave out css:."),
    (r"\A[>+~]", "Put a selector before it; under --each, :scope is the match."),
    (r"\A", "Write it like 'h1' for text, or 'a.next@href' for an attribute."),
)


class Css:
    is_typed = False

    def __init__(self, source: str, *, is_relative: bool) -> None:
        self._css, self._attribute = source, None
        if suffix := _ATTRIBUTE.search(source):
            self._css, self._attribute = source[: suffix.start()], suffix[1]
            if not self._attribute:
                raise UsageError("names no attribute after @. Write it like 'a@href'.")
            if is_relative and not self._css:
                self._css = ":scope"
        self._chains = steps_of(self._css, has_scope=is_relative)
        # Only these can select the match itself: `li` inside an <li> means another one.
        self._from_scope = ",".join(
            part for part in split_list(self._css) if part.lower().startswith(":scope")
        )
        self.gives_elements = self._attribute is None
        if self._chains is None:
            self.check()
            if is_relative and _BESIDE_SCOPE.search(self._css):
                raise UsageError(
                    "uses CSS that cannot look beside the match. Simplify it, or write it like "
                    "'xpath:following-sibling::dd[1]'."
                )

    def check(self) -> None:
        import soupsieve

        try:
            _sieve(self._css)
        except (
            soupsieve.SelectorSyntaxError,
            NotImplementedError,
            ValueError,
            RecursionError,
        ) as error:
            cause = one_line(str(error).partition("\n")[0], 200).rstrip(".")
            fix = next(fix for mistake, fix in _FIXES if re.search(mistake, self._css))
            raise UsageError(f"has a bad CSS selector: {cause}. {fix}") from None

    def reads(self, page: Page) -> bool:
        return bool(page.tree.roots) if page.for_items else page.is_html

    def values(self, page: Page, match: Any = WHOLE_PAGE) -> Iterator[str]:
        if match is not WHOLE_PAGE:
            return self._values(page, page.tree, self._within(page, match))
        is_boolean = (self._attribute or "").lower() in BOOLEAN_ATTRIBUTES
        if self._chains is None or is_boolean or page.needs_soup:
            return self._values_from_soup(page)
        return self._values(page, page.html, _in_page(page.html, self._chains))

    def matches(self, page: Page) -> Iterable[Element]:
        if self._chains is None:
            return _elements(page, _sieve(self._css, page.tree).iselect(page.tags[-1]))
        return _in_page(page.tree, self._chains)

    def items(self, page: Page) -> Iterator[dict[str, Any]]:
        return ({"value": value} for value in self._values(page, page.tree, self.matches(page)))

    def _within(self, page: Page, match: Element) -> Iterable[Element]:
        """What a browser's `match.querySelectorAll()` finds, and what `:scope` leads to."""
        if self._chains is not None:
            return _in_match(page, match, self._chains)
        twin = page.tags[page.tree.order[match]]
        tags = _sieve(self._css, page.tree).iselect(twin)
        if self._from_scope and _sieve(self._from_scope, page.tree).match(twin):
            tags = chain([twin], tags)
        return _elements(page, tags)

    def _values(self, page: Page, tree: Tree, elements: Iterable[Element]) -> Iterator[str]:
        if self._attribute is None:
            yield from map(element_value, elements)
            return
        key, name = tree.name(self._attribute), self._attribute.lower()
        for element in elements:
            if (value := element.get(key)) is not None:
                yield attribute_value(name, value, page.base_url)

    def _values_from_soup(self, page: Page) -> Iterator[str]:
        name = self._attribute and self._attribute.lower()
        for tag in _sieve(self._css).iselect(page.soup):
            if id(tag) in page.soup_in_templates:
                continue
            if name is None:
                yield text_value(tag.get_text())
            elif isinstance(value := tag.get(name), str):
                yield attribute_value(name, value, page.base_url)


def _sieve(css: str, tree: Tree | None = None) -> "SoupSieve":
    import soupsieve  # It is slow to load. It keeps what it has compiled.

    # Browsers read `:has(a > b)`. So does soupsieve 2, but its later versions only if asked.
    flags = getattr(soupsieve, "NOSTRICT", 0)
    return soupsieve.compile(css, tree.namespaces if tree and tree.is_xml else None, flags)


def _elements(page: Page, tags: Iterable["Tag"]) -> Iterator[Element]:
    """Their twins in lxml's tree, less those in a <template>, which soupsieve 2 looks into."""
    elements = (page.elements[id(tag)] for tag in tags)
    return (element for element in elements if element not in page.tree.in_templates)


def _is_one_step(chains: Chains) -> bool:
    """Then its matches come in the page's order, and a field can stop at the first."""
    return len(chains) == 1 and len(chains[0]) == 1


def _in_page(tree: Tree, chains: Chains) -> Iterable[Element]:
    if _is_one_step(chains):
        return select(tree, chains[0])
    found = {element for steps in chains for element in select(tree, steps)}
    if not found:
        return ()
    tags = {steps[-1].tag for steps in chains}
    names = () if None in tags else [tree.name(tag) for tag in tags if tag]
    return (element for root in tree.roots for element in root.iter(*names) if element in found)


def _in_match(page: Page, match: Element, chains: Chains) -> Iterable[Element]:
    if _is_one_step(chains):
        return follow(page.tree, [match], chains[0])
    found: set[Element] = set()
    for steps in chains:
        if len(steps) == 1 or steps[0].combinator == SCOPE:
            found.update(follow(page.tree, [match], steps))
            continue
        # Its first steps may lie outside the match.
        if id(steps) not in page.selected:
            page.selected[id(steps)] = set(select(page.tree, steps))
        found.update(page.selected[id(steps)].intersection(match.iterdescendants()))
    return sorted(found, key=page.tree.order.__getitem__) if len(found) > 1 else found
