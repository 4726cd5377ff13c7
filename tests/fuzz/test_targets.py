import random

import pytest

from tests.fuzz.targets import SAMPLES, TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_parsers_keep_their_promises_on_damaged_samples(name):
    target, chance = TARGETS[name], random.Random(0)
    for sample in SAMPLES[target]:
        for cut in range(len(sample) + 1):
            target(sample[:cut])
            target(sample[:cut] + chance.randbytes(2) + sample[chance.randrange(len(sample)) :])
