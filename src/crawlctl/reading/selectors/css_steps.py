"""Following the steps of a CSS selector through a tree. No step meets an element twice."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, filterfalse, islice
from typing import NamedTuple

from lxml.etree import Element

from crawlctl.reading.selectors.trees import Tree

SCOPE = ""  # in place of a combinator: the step stays on the element that it starts from

Test = Callable[[Tree, Element], bool]


class Step(NamedTuple):
    """Such as `> li.new:first-child`."""

    combinator: str
    tag: str | None
    tests: Sequence[Test]


def select(tree: Tree, steps: Sequence[Step]) -> Iterator[Element]:
    """What matches in the whole page. Only a single step gives it in the page's order."""
    first, *rest = steps
    tag = tree.name(first.tag) if first.tag else Element
    found = chain.from_iterable(root.iter(tag) for root in tree.roots)
    return follow(tree, _passing(tree, found, first), rest)


def follow(tree: Tree, elements: Iterable[Element], steps: Sequence[Step]) -> Iterator[Element]:
    for step in steps:
        tag = tree.name(step.tag) if step.tag else None
        elements = _passing(tree, _REACH[step.combinator](elements, tag), step)
    return iter(elements)


def passes(tree: Tree, element: Element, step: Step) -> bool:
    if step.tag and element.tag != tree.name(step.tag):
        return False
    return all(test(tree, element) for test in step.tests)


def _passing(tree: Tree, elements: Iterable[Element], step: Step) -> Iterable[Element]:
    if tree.in_templates:
        elements = filterfalse(tree.in_templates.__contains__, elements)
    for test in step.tests:
        elements = filter(partial(test, tree), elements)
    return elements


def _themselves(elements: Iterable[Element], tag: str | None) -> Iterator[Element]:
    return (element for element in elements if tag is None or element.tag == tag)


def _descendants(elements: Iterable[Element], tag: str | None) -> Iterator[Element]:
    starts = set(elements)
    for element in starts:
        if len(starts) == 1 or starts.isdisjoint(element.iterancestors()):
            yield from element.iterdescendants(tag or Element)


def _children(elements: Iterable[Element], tag: str | None) -> Iterator[Element]:
    for element in elements:
        yield from element.iterchildren(tag or Element)


def _next_siblings(elements: Iterable[Element], tag: str | None) -> Iterator[Element]:
    for element in elements:
        yield from _themselves(islice(element.itersiblings(Element), 1), tag)


def _later_siblings(elements: Iterable[Element], tag: str | None) -> Iterator[Element]:
    seen: set[Element] = set()
    for element in elements:
        for sibling in element.itersiblings(Element):
            if sibling in seen:
                break
            seen.add(sibling)
            if tag is None or sibling.tag == tag:
                yield sibling


_REACH = {
    SCOPE: _themselves,
    " ": _descendants,
    ">": _children,
    "+": _next_siblings,
    "~": _later_siblings,
}
