"""Trains the model of main content: `uv run --group training python -m bench.content.train`.

It never reads the pages that are held out. It prints the F1 by cross-validation over sites.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from itertools import chain, compress
from pathlib import Path
from statistics import mean
from typing import Any
from zlib import crc32

import lightgbm
import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from bench.content.corpus import Sample, f1, samples, words
from bench.content.labels import labels_of
from crawlctl.reading.content.markup.rewrite import rewrite
from crawlctl.reading.content.parsing import parse_page
from crawlctl.reading.content.region.choice import candidates
from crawlctl.reading.content.region.features import Features
from crawlctl.reading.content.region.model import Model, Tree, clue_chances, clues_of, tree_chances
from crawlctl.reading.content.region.pruning import kept_blocks

FOLDS = 8
MIN_SITES = 8  # on which a clue is found, so that nothing is learnt of a single site
MIN_CLUE_WEIGHT = 0.015
TREES = 100
BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.08,
    "num_leaves": 16,
    "max_depth": 5,
    "min_sum_hessian_in_leaf": 30,
    "feature_fraction": 0.25,
    "max_bin": 63,
    "lambda_l2": 50,
    "num_threads": 1,
    "verbose": -1,
}


class Page:
    def __init__(self, sample: Sample) -> None:
        root = parse_page(sample.body.decode(errors="replace"), sample.url).root
        rewrite(root)
        self.sample = sample
        self.fold = crc32(sample.site.encode()[::-1]) % FOLDS
        self.layout = candidates(root)
        self.words = [words(" ".join(each.box.element.itertext())) for each in self.layout.blocks]
        self.labels = labels_of(self.words, sample.truth)
        # All pages count alike, and on each a long block counts for more than a short one.
        sizes = np.sqrt([min(len(block), 200) + 3 for block in self.words])
        self.weights = 150 * sizes / sizes.sum()


def fit_clues(pages: Sequence[Page]) -> dict[str, float]:
    clues = {page: clues_of(page.layout, Features(page.layout)) for page in pages}
    by_site = defaultdict(set)
    for page in pages:
        by_site[page.sample.site].update(*clues[page])
    common = {
        clue for clue, sites in Counter(chain(*by_site.values())).items() if sites >= MIN_SITES
    }
    vectorizer = DictVectorizer()
    rows = vectorizer.fit_transform(dict.fromkeys(b & common, 1) for p in pages for b in clues[p])
    fitted = LogisticRegression(C=0.005, max_iter=1000).fit(rows, *_labels_and_weights(pages))
    weights = zip(vectorizer.feature_names_, fitted.coef_[0].tolist(), strict=True)
    strong = {clue: round(weight, 3) for clue, weight in weights if abs(weight) >= MIN_CLUE_WEIGHT}
    return {"": round(float(fitted.intercept_[0]), 3)} | strong


def fit_trees(pages: Sequence[Page], rows: dict[Page, Any]) -> list[Tree]:
    labels, weights = _labels_and_weights(pages)
    data = lightgbm.Dataset(np.vstack([rows[page] for page in pages]), labels, weight=weights)
    dumped = lightgbm.train(BOOSTING, data, TREES).dump_model()
    return [_compact(tree["tree_structure"]) for tree in dumped["tree_info"]]


def _compact(node: dict[str, Any]) -> Tree:
    if "leaf_value" in node:
        return round(node["leaf_value"], 4)
    branches = map(_compact, (node["left_child"], node["right_child"]))
    return [node["split_feature"], round(node["threshold"], 5), *branches]


def _labels_and_weights(pages: Sequence[Page]) -> tuple[Any, Any]:
    return np.concatenate([p.labels for p in pages]), np.concatenate([p.weights for p in pages])


def unseen(pages: list[Page], fit: Callable[[list[Page]], Any]) -> Iterator[tuple[Page, Any]]:
    """Each page, with what was fitted without its site."""
    for fold in range(FOLDS):
        fitted = fit([page for page in pages if page.fold != fold])
        yield from ((page, fitted) for page in pages if page.fold == fold)


def main() -> None:
    pages = [Page(sample) for sample in samples() if not sample.is_held_out]
    pages = [page for page in pages if page.labels]
    # The trees must learn how far to trust the clues on a site that these were not fitted to.
    rows = {}
    for page, clues in unseen(pages, fit_clues):
        features = Features(page.layout)
        rows[page] = features.rows(clue_chances(page.layout, features, clues))

    scores = defaultdict(list)
    for page, trees in unseen(pages, lambda others: fit_trees(others, rows)):
        kept = kept_blocks(page.layout, tree_chances(rows[page], trees))
        score = f1(" ".join(chain(*compress(page.words, kept))), page.sample.truth)
        for name in ("all", page.sample.type):
            scores[name].append(score)
    for name, each in sorted(scores.items()):
        print(f"{name:14}{len(each):6}{mean(each):8.3f}")

    model = Model(fit_clues(pages), fit_trees(pages, rows))
    file = Path(str(files("crawlctl.reading.content.region")), "model.json")
    file.write_text(json.dumps(model._asdict(), separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
