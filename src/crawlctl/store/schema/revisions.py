"""Which schema this release has."""

from pathlib import Path

VERSIONS = Path(__file__).parent / "migrations" / "versions"


def latest_revision() -> str:
    """Read from the file names, since importing Alembic would slow every command."""
    return max(path.name[1:5] for path in VERSIONS.glob("r[0-9]*.py"))
