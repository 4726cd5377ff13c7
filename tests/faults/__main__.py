"""A random mix of faults: `python -m tests.faults --faults 100 --seed 7`."""

import argparse
import random
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.faults.deployment import Deployment
from tests.faults.faults import FAULTS, STORE_FAULTS
from tests.faults.scene import Scene, undisturbed
from tests.support.object_store import S3Server, StoreLink, forget_own_store

SIZE = 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument(
        "--jobs", type=int, default=3, help="stacks at once, each with its share and the next seed"
    )
    parser.add_argument(
        "--object-store",
        action="store_true",
        help="keep the bodies in SeaweedFS, and strike it too",
    )
    arguments = parser.parse_args()
    shares = [len(range(job, arguments.faults, arguments.jobs)) for job in range(arguments.jobs)]
    with ProcessPoolExecutor(arguments.jobs) as jobs:
        seeds = range(arguments.seed, arguments.seed + arguments.jobs)
        mixing = partial(mix, with_store=arguments.object_store)
        print(f"{sum(jobs.map(mixing, seeds, shares))} faults passed.")


def mix(seed, faults, with_store):
    forget_own_store()
    chance = random.Random(seed)
    folder = Path(tempfile.mkdtemp(prefix="crawlctl-faults-"))

    def say(text):
        print(f"{time.strftime('%X')} seed {seed}: {text}", flush=True)

    say(f"{faults} faults. After a failure, the logs stay in {folder}.")
    struck = 0
    try:
        with ExitStack() as running:
            store = None
            if with_store:
                server = running.enter_context(S3Server(folder / "s3"))
                store = running.enter_context(StoreLink(server))
            stack = running.enter_context(Deployment(folder / "home", store))
            reference = undisturbed(stack, seed, SIZE)
            while struck < faults:
                stack.tidy()
                with Scene(stack, seed, SIZE) as scene:
                    scene.start()
                    while struck < faults and scene.running():
                        fault = chance.choice(FAULTS + 2 * STORE_FAULTS if store else FAULTS)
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
