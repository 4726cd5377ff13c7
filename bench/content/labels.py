"""Which of a page's blocks its true text holds."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bench.content.corpus import words

RUN = 4  # words that must agree in a row


def labels_of(blocks: Sequence[list[str]], truth: str) -> list[bool]:
    """Each block is given as its words. Text that the page repeats counts only the first time."""
    true_words = words(truth)
    runs = {size: set(_runs(true_words, size)) for size in range(1, RUN + 1)}
    lines = {tuple(words(line)) for line in truth.split("\n")}

    def verdict(block: list[str]) -> bool | None:
        if len(block) >= RUN:
            size = RUN if len(block) > 2 * RUN else RUN - 1
            starts = (n for n, run in enumerate(_runs(block, size)) if run in runs[size])
            return 2 * len({start + n for start in starts for n in range(size)}) > len(block)
        if block and tuple(block) in lines:
            return True
        return None if not block or tuple(block) in runs[len(block)] else False

    verdicts = list(map(verdict, blocks))
    labels: list[bool] = []
    unused = Counter(true_words)
    for number, (block, label) in enumerate(zip(blocks, verdicts, strict=True)):
        if label is None:  # too short to tell, so it goes with its neighbours
            after = next((each for each in verdicts[number + 1 :] if each is not None), False)
            label = (any if len(block) > 1 else all)([*labels[-1:], after])
        if label and block:
            label = 3 * (Counter(block) & unused).total() > len(block)
            unused -= Counter(block)
        labels.append(label)
    return labels


def _runs(row: list[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(row[start:] for start in range(size)), strict=False)
