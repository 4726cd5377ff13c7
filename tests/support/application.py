"""What the real applications with a login have in common. Each runs in a process of its own.

The process and the test share two files. The server adds a line to `requests.jsonl` before it sends
an answer, and ends every session before a request whose number is in `expiries.json`.
"""

import json
import re
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import httpx

from tests.support.crawling import until

REPOSITORY = Path(__file__).parents[2]


class Request(NamedTuple):
    method: str
    target: str
    status: int
    user: str | None  # who was logged in when it was answered


class Application:
    user = "ada"
    password = "tr0ub4dor & 3"
    start_path: str
    login_path: str
    login_fields: dict[str, str]  # what a person types into the form

    def prepare(self):
        """Fill `self.folder`, and return the command of a server that prints its origin."""
        raise NotImplementedError

    def snapshot(self):
        """The application's own data, which a crawl must leave as it is."""
        raise NotImplementedError

    def sessions(self):
        """Sorted, "expired" or "live" for each login so far. One that logged out is missing."""
        raise NotImplementedError

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (self.folder / "requests.jsonl").touch()
            self.expire_at()
            log = self.folder / "server.log"
            with log.open("w") as file:
                server = subprocess.Popen(self.prepare(), stdout=file, stderr=file, cwd=REPOSITORY)
            stack.enter_context(server)
            stack.callback(server.kill)

            def announced():
                assert server.poll() is None, log.read_text()
                return re.search(r"(http://127\.0\.0\.1:\d+)\D", log.read_text())

            self.origin = until(announced)[1]
            self.start_url, self.login_url = self.url(self.start_path), self.url(self.login_path)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def url(self, target):
        return self.origin + target

    def requests(self):
        lines = (self.folder / "requests.jsonl").read_text().split("\n")[:-1]
        return [Request(*json.loads(line)) for line in lines]

    def expire_at(self, *numbers):
        """End every session just before these requests, where 1 is the next to arrive."""
        so_far, draft = len(self.requests()), self.folder / "expiries.new"
        draft.write_text(json.dumps([so_far + number for number in numbers]))
        draft.replace(self.folder / "expiries.json")

    def cookie_header(self):
        """Log in as a person would, and return the header that they would paste."""
        with httpx.Client(trust_env=False) as client:
            form = client.get(self.login_url).text
            hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', form)
            answer = client.post(self.login_url, data=dict(hidden) | self.login_fields)
            assert answer.is_redirect, answer.text
            return "Cookie: " + "; ".join(f"{n}={value}" for n, value in client.cookies.items())
