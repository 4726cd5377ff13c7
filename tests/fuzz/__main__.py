"""Fuzz one parser, guided by coverage:

    uv run --with atheris python -m tests.fuzz html -max_total_time=60

Further arguments go to libFuzzer. An input that crashes or hangs is saved as fuzz-*, in the
temporary folder.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["crawlctl"]):
    from tests.fuzz.targets import SAMPLES, TARGETS

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"Name a parser: {', '.join(TARGETS)}.")

target = TARGETS[sys.argv[1]]
with tempfile.TemporaryDirectory() as corpus:
    for number, sample in enumerate(SAMPLES[target]):
        Path(corpus, str(number)).write_bytes(sample)
    findings = f"-artifact_prefix={tempfile.gettempdir()}/fuzz-"
    atheris.Setup([sys.argv[0], corpus, "-timeout=5", findings, *sys.argv[2:]], target)
    atheris.Fuzz()
