"""The settings that name an object store for bodies, and let a process into it."""

import re
from collections.abc import Mapping

from crawlctl.rules.errors import UsageError

SETTING = "CRAWLCTL_BODY_STORE"
PROVIDERS = ("AWS_", "GOOGLE_", "AZURE_")  # how the names of their variables begin
REVISION = "0013"  # the migration that came with it
MAX_LENGTH = 500

_URL = re.compile(r"(?:(?:s3|gs|az)://\w[\w.-]*|file://(?=/))(?:/(?!\.\.?(?:/|$))[^/?#]+)*")


def chosen_store(environment: Mapping[str, str]) -> str | None:
    """Where new crawls are to keep their bodies. None for PostgreSQL."""
    if not (given := environment.get(SETTING, "").strip()):
        return None
    url = given.rstrip("/")
    # The value is not quoted, since what is wrong with it may be that it holds a secret.
    if not (_URL.fullmatch(url) and url.isprintable() and len(url) <= MAX_LENGTH):
        raise UsageError(
            f"{SETTING} is not valid; set it like s3://bucket/prefix, gs://bucket/prefix, "
            "az://container/prefix or file:///absolute/folder, with no password or query."
        )
    return url


def provider_settings(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name.startswith(PROVIDERS)}
