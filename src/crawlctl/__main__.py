"""`crawlctl` and `python -m crawlctl`."""

import gc
import sys
from pathlib import Path


def main() -> None:
    if not (Path(__file__).parent / "cli").is_dir():
        sys.exit(
            "crawlctl was installed from a checkout without symbolic links, so parts of it are "
            "missing; clone it again with `git clone -c core.symlinks=true`, and reinstall."
        )
    # Imports make many objects and next to no cycles. Looking for cycles among them, and once more
    # on the way out, takes a quarter of a short command's time. Commands look again once loaded.
    gc.set_threshold(1_000_000, 10, 10)
    from crawlctl.cli.app import run

    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
