import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def resolved_services(**environment):
    """Those of docker-compose.yml, as Compose resolves them."""
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not on PATH")
    result = subprocess.run(
        ["docker-compose", "--env-file", os.devnull, "--profile", "*", "config", "--format=json"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"]} | environment,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"]
    for service in services.values():  # a container gets no variable that has no value
        settings = service.get("environment", {}).items()
        service["environment"] = {name: value for name, value in settings if value is not None}
    return services
