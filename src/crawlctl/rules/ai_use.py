"""What a site says its pages may be used for: the uses, and what each kind of signal means."""

import re
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any


class Use(StrEnum):
    """In the words of Content-Signal."""

    SEARCH = "search"
    AI_INPUT = "ai-input"
    AI_TRAIN = "ai-train"


class Signal(StrEnum):
    """Where a site has said something."""

    ROBOTS_TXT = "robots.txt"
    TDMREP_JSON = "tdmrep.json"
    CONTENT_SIGNAL = "content-signal"
    CONTENT_USAGE = "content-usage"
    TDM_RESERVATION = "tdm-reservation"
    NOAI = "noai"
    NOINDEX = "noindex"


# By use, whether one signal allows it. A use of which it says nothing is left out.
Preferences = dict[str, bool]
# By use, True, False or None; and under "signals", the Preferences of each that was found.
AiUse = dict[str, Any]

_AI_USES = (Use.AI_INPUT.value, Use.AI_TRAIN.value)
_LABELS = {use.value: use.value for use in Use} | {
    "ai-use": Use.AI_INPUT.value,  # these two are Content-Usage's
    "train-ai": Use.AI_TRAIN.value,
}
_ANSWERS = {"yes": True, "y": True, "no": False, "n": False}
_PAIR = re.compile(r"""(?<![\w-])([\w-]++)\s*+=\s*+["']?(\w++)""")


def ai_use_of(signals: Mapping[str, Preferences]) -> AiUse:
    """What the signals come to. One that refuses a use outweighs any that allow it."""
    found = {str(name): signals[name] for name in Signal if signals.get(name)}
    verdicts = {
        use.value: min((said[use] for said in found.values() if use in said), default=None)
        for use in Use
    }
    return verdicts | {"signals": found}


def refusing_signals(ai_use: AiUse, use: str) -> list[str]:
    return [name for name, said in ai_use["signals"].items() if said.get(use) is False]


def stated_preferences(text: str) -> Preferences:
    """Of a Content-Signal or Content-Usage value, such as `search=yes, ai-train=no`."""
    said: Preferences = {}
    for label, answer in _PAIR.findall(text.lower().replace("_", "-")):
        if label in _LABELS and answer in _ANSWERS:
            use = _LABELS[label]
            said[use] = said.get(use, True) and _ANSWERS[answer]
    return said


def tdm_preferences(reservations: Iterable[str]) -> Preferences:
    """Of TDMRep's values: 1 reserves text and data mining, of which search is no part."""
    values = {value.strip() for text in reservations for value in text.split(",")} & {"0", "1"}
    return dict.fromkeys(_AI_USES, "1" not in values) if values else {}


def directive_signals(words: Collection[str], *, is_image: bool) -> dict[str, Preferences]:
    """Of the directives in robots meta tags and X-Robots-Tag headers."""
    signals: dict[str, Preferences] = {}
    if "noai" in words or (is_image and "noimageai" in words):
        signals[Signal.NOAI] = dict.fromkeys(_AI_USES, False)
    if "noindex" in words or "none" in words:
        signals[Signal.NOINDEX] = {Use.SEARCH.value: False}
    return signals
