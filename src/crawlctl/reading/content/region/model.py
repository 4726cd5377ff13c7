"""The chance that each block is content, by a model that `bench.content.train` makes.

A linear stage weighs the clues. Then boosted trees look at the block's markup, and at what the
first stage made of it and of the blocks round it.
"""

import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import orjson

from crawlctl.reading.content.region import clues
from crawlctl.reading.content.region.blocks import Box, Layout
from crawlctl.reading.content.region.features import Features, Row

# A leaf's value, or [feature, threshold, the tree at or below it, the tree above it].
Tree = Any


class Model(NamedTuple):
    clues: dict[str, float]  # "" has the bias
    trees: list[Tree]


@cache
def trained() -> Model:
    return Model(**orjson.loads(files(__package__).joinpath("model.json").read_bytes()))


def chances_of(layout: Layout, model: Model) -> list[float]:
    features = Features(layout)
    return tree_chances(features.rows(clue_chances(layout, features, model.clues)), model.trees)


def clue_chances(layout: Layout, features: Features, weights: dict[str, float]) -> list[float]:
    known = clues_of(layout, features, frozenset(weights))
    return [_chance(weights[""] + math.fsum(map(weights.__getitem__, each))) for each in known]


def tree_chances(rows: Sequence[Row], trees: Sequence[Tree]) -> list[float]:
    return [_chance(_vote(trees, row)) for row in rows]


def clues_of(
    layout: Layout, features: Features, known: frozenset[str] | None = None
) -> list[frozenset[str]]:
    """Each block's own, and those of all the boxes round it."""
    inherited: dict[Box | None, frozenset[str]] = {None: frozenset()}
    for box in layout.boxes:
        own = clues.of_box(box, 2 * features.weights.of(box) > features.weights.total)
        inherited[box] = inherited[box.parent] | (own if known is None else own & known)
    return [
        inherited[block.box] | (own if known is None else own & known)
        for block, own in zip(layout.blocks, clues.of_blocks(layout), strict=True)
    ]


def _vote(trees: Sequence[Tree], row: Row) -> float:
    total = 0.0
    for node in trees:
        while type(node) is list:
            node = node[2] if row[node[0]] <= node[1] else node[3]
        total += node
    return total


def _chance(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
