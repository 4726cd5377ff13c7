"""`crawlctl` and `python -m crawlctl`."""

import sys
from pathlib import Path


def main() -> None:
    if not (Path(__file__).parent / "cli").is_dir():
        sys.exit(
            "crawlctl was installed from a checkout without symbolic links, so parts of it are "
            "missing; clone it again with `git clone -c core.symlinks=true`, and reinstall."
        )
    from crawlctl.cli.app import run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
