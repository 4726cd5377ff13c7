"""A random mix of faults: `python -m tests.faults --faults 100 --seed 7`."""

import argparse
import random
import shutil
import tempfile
import time
from pathlib import Path

from tests.faults.faults import FAULTS
from tests.faults.scene import Scene, undisturbed
from tests.support.crawling import Stack

SIZE = 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    folder = Path(tempfile.mkdtemp(prefix="crawlctl-faults-"))
    print(f"Seed {arguments.seed}. After a failure, the logs stay in {folder}.", flush=True)

    struck = 0
    with Stack(folder / "home") as stack:
        reference = undisturbed(stack, arguments.seed, SIZE)
        while struck < arguments.faults:
            stack.tidy()
            with Scene(stack, arguments.seed, SIZE) as scene:
                scene.start()
                while struck < arguments.faults and scene.running():
                    fault = chance.choice(FAULTS)
                    struck += 1
                    print(f"{struck:4} {time.strftime('%X')} {fault.__name__}", flush=True)
                    scene.note_committed()
                    fault(scene, chance)
                    time.sleep(chance.uniform(0, 3))
                scene.judge(reference)
                print(f"     Both ended rightly; {scene.repeats()} requests repeated.", flush=True)
    shutil.rmtree(folder)
    print(f"{struck} faults passed.")


if __name__ == "__main__":
    main()
