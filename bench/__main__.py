"""Measure crawlctl and its peers against nginx on loopback.

Exit status 1 means that a contender failed or requested the wrong pages, or that nothing could be
measured. A missed target is printed and is no failure. Set TMPDIR to choose the disk.
"""

import argparse
import json
import math
import resource
import signal
import sys
import tempfile
from pathlib import Path

from bench import BenchError, Unavailable, machine, printing
from bench.contenders import CONTENDERS, CRAWLCTL, EVERYONE, WGET2, is_installed
from bench.plan import Plan
from bench.results import Result
from bench.scenarios import SCENARIOS, WITH_PEERS


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # nginx inherits it

    results = []
    with tempfile.TemporaryDirectory(prefix="crawlctl-bench-") as folder:
        plan = Plan(Path(folder), arguments.scale, arguments.only)
        description = machine.describe(plan)
        print(printing.heading(description, plan.scale), flush=True)
        for name in arguments.scenarios or SCENARIOS:
            results.append(measure(name, plan, arguments.runs))
            print(f"\n{printing.as_text(results[-1])}", flush=True)
            if arguments.json:
                report = {"machine": description, "scale": plan.scale}
                scenarios = {"scenarios": list(map(printing.as_json, results))}
                arguments.json.write_text(json.dumps(report | scenarios, indent=2) + "\n")
    return int(any(result.faults for result in results) or all(r.skipped for r in results))


def measure(name: str, plan: Plan, runs: int) -> Result:
    result = Result(name, work_of(name))
    try:
        if name not in WITH_PEERS and CRAWLCTL not in plan.contenders:
            raise Unavailable("it measures crawlctl alone, which --only leaves out")
        for _ in range(runs):
            result.runs.append(SCENARIOS[name](plan))
    except Unavailable as reason:
        result.skipped = str(reason)
    except BenchError as error:
        result.error = "\n".join([str(error), *getattr(error, "__notes__", [])])
    return result


def work_of(name: str) -> str:
    return SCENARIOS[name].__doc__ or ""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="scenarios:\n" + "\n".join(f"  {name:13}{work_of(name)}" for name in SCENARIOS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="default: all")
    add("--scale", type=float, default=1.0, metavar="F", help="multiply pages, origins and windows")
    add("--runs", type=int, default=1, metavar="N", help="repeat each scenario and give medians")
    add("--only", default=",".join(EVERYONE), metavar="A,B", help="default: %(default)s")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_args()
    arguments.only = list(dict.fromkeys(arguments.only.split(",")))

    for given, known in ((arguments.scenarios, SCENARIOS), (arguments.only, EVERYONE)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    if not 0 < arguments.scale < math.inf or arguments.runs < 1:
        parser.error("--scale and --runs must be above 0")
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json {arguments.json} must be a file in a folder that exists")
    if sys.platform != "linux":
        parser.error("the benchmark needs Linux")
    missing = [name for name in arguments.only if not is_installed(name)]
    needed = [name for name in missing if name in CONTENDERS]  # `rendering` skips by itself
    if needed and (WITH_PEERS.keys() - {"rendering"}) & set(arguments.scenarios or SCENARIOS):
        fix = "apt-get install wget2" if needed[0] == WGET2 else "uv run --group bench"
        parser.error(f"{needed[0]} is not installed: use `{fix}`, or --only")
    arguments.only = [name for name in arguments.only if name not in missing]
    return arguments


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
