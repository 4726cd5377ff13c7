"""A random mix of faults: `python -m tests.faults --faults 100 --seed 7`."""

import argparse
import random
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.faults.deployment import Deployment
from tests.faults.faults import FAULTS
from tests.faults.scene import Scene, undisturbed

SIZE = 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument(
        "--jobs", type=int, default=3, help="stacks at once, each with its share and the next seed"
    )
    arguments = parser.parse_args()
    shares = [len(range(job, arguments.faults, arguments.jobs)) for job in range(arguments.jobs)]
    with ProcessPoolExecutor(arguments.jobs) as jobs:
        seeds = range(arguments.seed, arguments.seed + arguments.jobs)
        print(f"{sum(jobs.map(mix, seeds, shares))} faults passed.")


def mix(seed, faults):
    chance = random.Random(seed)
    folder = Path(tempfile.mkdtemp(prefix="crawlctl-faults-"))

    def say(text):
        print(f"{time.strftime('%X')} seed {seed}: {text}", flush=True)

    say(f"{faults} faults. After a failure, the logs stay in {folder}.")
    struck = 0
    try:
        with Deployment(folder / "home") as stack:
            reference = undisturbed(stack, seed, SIZE)
            while struck < faults:
                stack.tidy()
                with Scene(stack, seed, SIZE) as scene:
                    scene.start()
                    while struck < faults and scene.running():
                        fault = chance.choice(FAULTS)
                        struck += 1
                        say(f"{struck:3} {fault.__name__}")
                        scene.strike(fault, chance)
                        _let_it_recover(scene, chance)
                    scene.judge(reference)
                    say(f"Both ended rightly; {scene.repeats()} requests repeated.")
    except Exception as failure:
        say(f"Failed with {failure!r}.")  # its traceback comes once the other jobs have ended
        raise
    shutil.rmtree(folder)
    return struck


def _let_it_recover(scene, chance):
    """Or not: half of the faults strike while the last one is being got over."""
    if chance.random() < 0.5:
        time.sleep(chance.uniform(0, 0.5))
    else:
        scene.wait_for_requests(chance.randint(1, 30))


if __name__ == "__main__":
    main()
