"""The fault run: two servers on PostgreSQL and Redis are harmed while clients use them.

pytest -s tests/processes/test_faults.py --fault-seconds 300
"""

import random
import shutil
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from functools import partial

import psutil
import psycopg
import pytest
from redis import Redis

from tests.processes.traffic import Traffic
from tests.support.installation import Installation
from tests.support.servers import Postgres, free_port, listening, wait_for

FLEET = """
from tests.support import build
build.pool("desk", nodes=[8] * 6)
build.pool("lab", nodes=[8] * 4, backend="local")
"""
PAUSE_S = 2  # between faults, on average


class Site:
    """Each server has a web server with two processes, three workers and beat."""

    def __init__(self, stack, folder, redis):
        self.postgres, self.redis = stack.enter_context(closing(Postgres())), redis
        self.database = self.postgres.new_database()
        self.installation = site = Installation(
            folder, DATABASE_URL=self.database, TIDE_BROKER_URL=redis.url, TIDE_TICK_SECONDS="1"
        ).migrated()
        stack.callback(shutil.rmtree, folder / "data" / "runs", ignore_errors=True)  # stops any task left
        headers, ports = site.add_user("admin", "--admin", set_up=FLEET).headers, (site.port, free_port())
        self.servers = [
            psutil.Process(stack.enter_context(site.running(site.command("serve", "--port", port))).pid)
            for port in ports
        ]
        wait_for(lambda: all(map(listening, ports)) and self.is_whole(), "both servers")
        self.traffic = Traffic([f"http://127.0.0.1:{port}" for port in ports], headers, folder / "journal")

    def rows(self, query):
        with psycopg.connect(self.database) as connection:
            return connection.execute(query).fetchall()

    def is_whole(self):
        return all(sum(map(is_alive, server.children())) == 5 for server in self.servers)

    def processes(self):
        """Every part of both servers, and the web processes. Tasks are detached, so are not among them."""
        found = []
        for part in (child for server in self.servers for child in server.children()):
            with suppress(psutil.NoSuchProcess):
                found += [part, *(child for child in part.children() if child.exe() == part.exe())]
        return [process for process in found if is_serving(process)]

    def kill(self, rng, share):
        processes = self.processes()
        for process in rng.sample(processes, round(share * len(processes))):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def empty_redis(self):
        with Redis.from_url(self.redis.url) as client:
            client.flushall()

    def crash_postgres(self):
        self.postgres.stop()  # with no checkpoint, so that it has to recover from its log
        time.sleep(1)
        self.postgres.start()

    def suffer(self, seconds):
        """Rounds of every fault, in a seeded order. Returns how often each was done."""
        rng, done, deadline = random.Random(0), Counter(), time.monotonic() + seconds
        faults = {
            "a third of the processes killed": partial(self.kill, rng, 1 / 3),
            "every process killed": partial(self.kill, rng, 1),
            "Redis emptied": self.empty_redis,
            "PostgreSQL restarted": self.crash_postgres,
        }
        while not done or time.monotonic() < deadline:
            for name in rng.sample(list(faults), len(faults)):
                time.sleep(rng.uniform(0.5, 1.5) * PAUSE_S)
                faults[name]()
                done[name] += 1
        return done


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def is_serving(process):
    with suppress(psutil.NoSuchProcess):
        return "serve" in process.cmdline()
    return False


@pytest.fixture
def site(tmp_path, redis):
    with ExitStack() as stack:
        yield Site(stack, tmp_path, redis)


def test_nothing_acknowledged_is_lost_or_doubled_and_service_resumes_unaided(site, request):
    traffic = site.traffic
    with traffic.flowing():
        faults = site.suffer(request.config.getoption("--fault-seconds"))
        calm_since = time.monotonic()
    for seed in range(2):  # new work, after the last fault
        traffic.book(random.Random(seed))
        traffic.submit(random.Random(seed))
    unfinished = "SELECT 1 FROM scheduling_task WHERE ended_at IS NULL"
    overdue = """SELECT 1 FROM scheduling_reservation WHERE closed_at IS NULL AND "end" < now()"""
    wait_for(lambda: not site.rows(unfinished) and not site.rows(overdue), "the work to end", seconds=120)
    print(
        f"\n{dict(faults)}\nAnswers: {dict(traffic.answers)}\n{len(traffic.requested)} requests, "
        f"{len(traffic.approved)} approvals, {len(traffic.submitted)} tasks. "
        f"All work had ended {time.monotonic() - calm_since:.0f} s after the last fault."
    )

    assert traffic.approved
    assert traffic.answers[503], "No client met the database's outage."
    assert not traffic.answers[500]
    assert dict(site.rows("SELECT id, purpose FROM scheduling_reservation")) == traffic.requested
    promised = "SELECT id FROM scheduling_reservation WHERE state IN ('approved', 'running', 'ended')"
    assert traffic.approved <= {pk for (pk,) in site.rows(promised)}
    states = dict(site.rows("SELECT name, state FROM scheduling_task"))
    assert states == dict.fromkeys(traffic.submitted, "finished")
    once_each = [f"{name} 1 {rank}" for name, count in traffic.submitted.items() for rank in range(count)]
    assert sorted(traffic.journal.read_text().splitlines()) == sorted(once_each)
    site.installation.tide("check_ledger")
    assert site.is_whole()
