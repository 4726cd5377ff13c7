"""The servers and workers that faults strike."""

import os
from contextlib import ExitStack

from crawlctl.store.schema.migrate import upgrade
from tests.support.crawling import Stack, until
from tests.support.relay import Relay

WORKERS = 2


class Deployment(Stack):
    """The local stack's servers, and workers that each reach PostgreSQL over a link of their own.

    Nothing restarts a process unasked, so an outage lasts as long as its fault says.
    """

    def __init__(self, home, store=None):
        """With `store`, a StoreLink, the workers and commands keep bodies there."""
        super().__init__(home, workers=0, **(store.environment if store else {}))
        self.store = store
        self.links = []
        self._running = {}  # a worker's process, by its link
        self._relays = ExitStack()

    def __exit__(self, *exc_info):
        with self._relays:
            super().end_processes()
            super().__exit__(*exc_info)

    def start(self, *urls, **options):
        if self.store:  # the client that starts them is in this process
            os.environ.update(self.store.environment)
        return super().start(*urls, **options)

    def end_processes(self):
        """The workers outlast `tidy`."""

    @property
    def worker_pids(self):
        return [process.pid for process in self._running.values() if process.poll() is None]

    def up(self):
        """Start whatever is not running, and wait until it works."""
        url = self.local.up(0).database_url
        if not self.links:
            upgrade(url)
            self.links = [self._relays.enter_context(Relay(url)) for _ in range(WORKERS)]
        for number, link in enumerate(self.links, start=1):
            if link not in self._running or self._running[link].poll() is not None:
                settings = self.own_servers() | {"CRAWLCTL_DATABASE_URL": link.url}
                log = self.home / "logs" / f"worker-{number}.log"
                self._running[link] = self.spawn("worker", "--allow-code", log=log, **settings)
        until(self._have_workers_begun, every=0.1)

    def end_workers(self, signal, *pids):
        ending = [process for process in self._running.values() if process.pid in pids]
        for process in ending:
            process.send_signal(signal)
        for process in ending:
            process.wait(timeout=60)

    def _have_workers_begun(self):
        pids = [process.pid for process in self._running.values()]
        assert self.worker_pids == pids, "a worker has ended by itself"
        rows = self.sql("SELECT split_part(name, '@', 1)::integer AS pid FROM worker")
        return set(pids) <= {row.pid for row in rows}
