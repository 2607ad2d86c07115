"""An installation that this process fills and ticks itself, and that `tide serve` then serves."""

import http.client
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import environ
import psutil
from django.conf import settings
from django.db import connection

from scheduling.models import Scheduler
from tests.support import databases
from tests.support.installation import Installation
from tests.support.servers import wait_for


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes
    seconds: float


class Site:
    def __init__(self, database_url):
        self.installation = Installation(settings.TIDE_DATA_DIR.parent)
        self.installation.environment["DATABASE_URL"] = database_url
        self.database, self.peak_bytes = environ.Env.db_url_config(database_url)["NAME"], 0
        self.use()
        if connection.vendor == "sqlite":
            databases.copy_template(Path(self.database))
        else:
            databases.load_template(database_url)

    def use(self):
        """Turn this process's Django to it."""
        connection.close()
        connection.settings_dict["NAME"] = self.database

    @contextmanager
    def served(self):
        """With every worker, so the tick competes for the lock and the processor as it really would."""
        site, last_tick_at = self.installation, Scheduler.get().last_tick_at
        command = [sys.executable, "-m", "tests.benchmarks.watched", "serve", "--port", str(site.port)]
        with site.running(command) as process:
            wait_for(lambda: Scheduler.get().last_tick_at != last_tick_at, "a tick", 120)
            self.call("GET", "/readyz")
            yield
            parent = psutil.Process(process.pid)
            self.peak_bytes = max(map(_peak_bytes, [parent, *parent.children(recursive=True)]))
        assert not (error := Scheduler.get().last_tick_error), error

    def call(self, method, path, headers=(), body=None):
        """On a new connection, until the last byte has come."""
        began = time.perf_counter()
        client = http.client.HTTPConnection("127.0.0.1", self.installation.port, timeout=120)
        client.request(method, path, body, {"Accept-Encoding": "gzip", **dict(headers)})
        reply = client.getresponse()
        body = reply.read()
        client.close()
        assert reply.status < 500, f"{path}\n{(self.installation.folder / 'server.log').read_text()[-4000:]}"
        return Reply(reply.status, reply.headers, body, time.perf_counter() - began)


def _peak_bytes(process):
    """Resident, shared pages included. Only Linux keeps the peak; elsewhere this is the present size."""
    with suppress(FileNotFoundError):
        return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    return process.memory_info().rss
