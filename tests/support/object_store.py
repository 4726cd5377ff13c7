"""A real S3 server on loopback: SeaweedFS, whose program is `weed`."""

import os
import shutil
import subprocess
import time
from contextlib import suppress

import pytest

from crawlctl.local.home import free_port
from crawlctl.rules.body_store import PROVIDERS, SETTING
from tests.support.relay import Relay

BUCKET = "crawls"
KEY, SECRET = "crawlctl", "a-secret-of-the-store"
LOGIN = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
START_SECONDS = 90


class S3Server:
    """`environment` lets a process in. It has a key, so no client looks for one elsewhere."""

    def __init__(self, folder):
        self.folder = folder
        self.process = None
        self._ports = {}
        for part in "master", "volume", "filer", "s3":
            for option in f"{part}.port", f"{part}.port.grpc":
                self._ports[option] = free_port(avoid=self._ports.values())
        self.endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.environment = {
            SETTING: f"s3://{BUCKET}/bodies",
            "AWS_ENDPOINT_URL": self.endpoint,
            **LOGIN,
        }

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Wait until it takes writes. An administrator's first write makes the bucket."""
        options = self._ports | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "s3.ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1000,
            "master.electionTimeout": "1s",
            "volume.max": 0,
            "volume.minFreeSpace": "100MiB",
            "s3": "true",
            "s3.port.iceberg": 0,
        }
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                ["weed", "server", *(f"-{name}={value}" for name, value in options.items())],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **LOGIN},
                stdout=log,
                stderr=log,
            )
        from obstore.exceptions import BaseError

        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(BaseError, OSError):
                self.client().put("ready", b"yes")
                return
            time.sleep(0.1)
        raise AssertionError((self.folder / "log").read_text()[-3000:])

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def client(self):
        from obstore.store import S3Store

        return S3Store(
            BUCKET,
            endpoint=self.endpoint,
            access_key_id=KEY,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def objects(self, folder_url=f"s3://{BUCKET}/bodies"):
        """Their sizes, by their names within that folder."""
        prefix = folder_url.removeprefix(f"s3://{BUCKET}/")
        listed = self.client().list(prefix).collect()
        return {each["path"].removeprefix(f"{prefix}/"): each["size"] for each in listed}


class StoreLink(Relay):
    """The way to an S3 server. `stop` and `start` make an outage, without a slow restart."""

    def __init__(self, server):
        super().__init__(server.endpoint)
        self.server = server

    @property
    def environment(self):
        return self.server.environment | {"AWS_ENDPOINT_URL": self.url}


def needs_weed():
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's weed is not on PATH")


def forget_own_store():
    """So that no test writes to the store of whoever runs it, or uses their credentials."""
    for name in [name for name in os.environ if name.startswith((SETTING, *PROVIDERS))]:
        del os.environ[name]
