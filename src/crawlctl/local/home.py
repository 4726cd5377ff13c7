"""The folder that holds one local stack, and what the stack remembers there."""

import json
import os
import secrets
import socket
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from crawlctl.rules.errors import ServerUnreachable

Say = Callable[[str], None]

LOOPBACK = "127.0.0.1"
DATABASE = "crawlctl"
ROLE = "crawlctl"
# Below the ports that systems lend to outgoing connections, which could otherwise take a
# server's port while the server is down.
PORTS = range(20_000, 32_000)
MAX_PORT_TRIES = 200


@dataclass
class Settings:
    """What stays the same across restarts, so that running workers can reconnect."""

    password: str
    postgres_port: int
    temporal_port: int
    ui_port: int
    wanted: bool = False
    workers: int | None = None
    browser: bool = False

    @classmethod
    def fresh(cls) -> "Settings":
        postgres = free_port()
        temporal = free_port(avoid={postgres})
        return cls(secrets.token_hex(24), postgres, temporal, free_port(avoid={postgres, temporal}))

    @property
    def ports(self) -> set[int]:
        return {self.postgres_port, self.temporal_port, self.ui_port}

    @property
    def database_url(self) -> str:
        return f"postgresql://{ROLE}:{self.password}@{LOOPBACK}:{self.postgres_port}/{DATABASE}"

    @property
    def temporal_address(self) -> str:
        return f"{LOOPBACK}:{self.temporal_port}"

    @property
    def web_ui(self) -> str:
        return f"http://{LOOPBACK}:{self.ui_port}"


class Home:
    """The layout of a home."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.postgres = path / "postgres"
        self.temporal = path / "temporal"
        self.logs = path / "logs"
        self.run = path / "run"
        self.lock = path / "stack.lock"
        self._settings = path / "stack.json"

    def create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        for folder in (self.temporal, self.logs, self.run):
            folder.mkdir(mode=0o700, exist_ok=True)
        # One run under sudo would otherwise leave files that the home's owner cannot use.
        if (owner := self.run.stat().st_uid) != os.geteuid():
            raise ServerUnreachable(
                f"The local stack in {self.path} belongs to user {owner}. "
                "Run crawlctl as that user, or set CRAWLCTL_HOME to another folder."
            )

    def load(self) -> Settings | None:
        """The settings, or None if they are missing or damaged: all of them can be made anew."""
        try:
            return Settings(**read_json(self._settings))
        except TypeError:
            return None

    def save(self, settings: Settings) -> None:
        write_json(self._settings, asdict(settings))


def default_home() -> Path:
    if chosen := os.environ.get("CRAWLCTL_HOME"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_data_path("crawlctl")


def read_json(path: Path) -> dict[str, Any]:
    """The object in a file. It is empty if the file is missing or damaged."""
    try:
        value = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def write_json(path: Path, value: dict[str, Any]) -> None:
    """Replace a file in one step, readable by its owner only."""
    draft = path.with_suffix(".new")
    with open(draft, "w", opener=private) as file:
        json.dump(value, file, indent=2)
    draft.replace(path)


def private(path: str, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def port_is_free(port: int) -> bool:
    with socket.socket() as probe:
        # As the servers do, so that a dead server's closing connections do not count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def free_port(keep: int | None = None, avoid: Collection[int] = ()) -> int:
    """`keep` if it is free, or else another port that is."""
    if keep is not None and port_is_free(keep):
        return keep
    for _ in range(MAX_PORT_TRIES):
        port = secrets.choice(PORTS)
        if port not in avoid and port_is_free(port):
            return port
    raise ServerUnreachable(
        f"No port from {PORTS[0]} to {PORTS[-1]} can be opened on {LOOPBACK}. "
        "Check that the loopback interface is up and that this user may listen on it."
    )
