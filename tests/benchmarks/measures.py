"""The measurements. Each class builds its size when it is made, and is measured later, on a quiet machine."""

import gc
import json
import math
import subprocess
import sys
import time
from statistics import median
from typing import NamedTuple
from unittest import mock
from urllib.parse import urlencode

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from scheduling.models import Scheduler, Task
from scheduling.services.queue import cycle, estimates
from scheduling.services.tick import tick
from tests.benchmarks import routes, workload
from tests.benchmarks.filling import POOL, Data, mark_started_as_running
from tests.benchmarks.workload import NODES, RESERVATIONS, WAITING
from tests.support import contract
from tide.accounts.models import Token

QUICK_S, SAMPLES_IF_QUICK = 0.08, 4
CSRF = "b" * 32
LARGE_GPUS = (1, 2, 2, 4, 4, 4, 4, 4)  # so that about 3,000 fill 10,000 GPUs


def timed_tick():
    """A whole one, with every reason and estimate."""
    estimates.estimator = estimates.Estimator()
    gc.collect()
    began = time.perf_counter()
    assert tick()
    estimates.estimator.carry_on(math.inf, math.inf)
    seconds = time.perf_counter() - began
    assert not (error := Scheduler.get().last_tick_error), error
    return seconds


def bearer(user):
    return {"Authorization": f"Bearer {Token.issue(user, 'benchmark')}"}


class Approvals:
    def __init__(self, site):
        self.site, self.data = site, Data(NODES)
        self.data.reserve(RESERVATIONS)
        self.data.settle()
        self.member, self.admin = bearer(self.data.member), bearer(self.data.admin)

    def request(self, booking):
        """The reservation's id, and the seconds that it took."""
        ask = self.data.ask(booking)
        period = {"startAt": ask.start.isoformat(), "endAt": ask.end.isoformat()}
        amounts = {"gpuCount": ask.gpus, "cpuCount": ask.cpus, "memoryGb": 0}
        made = self._post(
            self.member, "", contract.form(project=ask.project, poolId=POOL, **period, **amounts)
        )
        return json.loads(made.body)["reservationId"], made.seconds

    def approve(self, pk):
        return self._post(self.admin, f"/{pk}/lifecycle", {"action": "approve"}).seconds

    def _post(self, caller, path, body):
        headers = caller | contract.MINIMAL | {"Content-Type": "application/json"}
        reply = self.site.call("POST", f"{contract.ROOT}/reservations{path}", headers, json.dumps(body))
        assert reply.status == 200, reply.body
        return reply

    def measure(self):
        self.site.use()
        requests_s, approvals_s, nothing_s = [], [], []
        with self.site.served():
            for pk, seconds in map(self.request, workload.compared_requests()):
                requests_s.append(seconds)
                approvals_s.append(self.approve(pk))
                nothing_s.append(self.site.call("GET", "/api/nothing", self.admin).seconds)
        self.request_s, self.approve_s, self.nothing_s = map(median, (requests_s, approvals_s, nothing_s))


class FullQueue:
    def __init__(self, site):
        self.site, data = site, Data(NODES)
        running, waiting = workload.compared_jobs()
        data.enqueue(running)
        timed_tick()
        mark_started_as_running()
        data.enqueue(waiting)
        data.settle()

    def measure(self):
        """Each tick finds no estimates, so it has all of them to write."""
        self.site.use()
        waiting, seconds = Task.objects.filter(state="pending"), []
        for _ in range(3):
            waiting.update(estimated_start=None, reason="", reason_code="")
            seconds.append(timed_tick())
        self.tick_s, self.estimates = median(seconds), waiting.exclude(estimated_start=None).count()


class Page(NamedTuple):
    status: int
    queries: int
    seconds: list[float]

    @property
    def median_s(self):
        return median(self.seconds)

    @property
    def p95_s(self):
        return sorted(self.seconds)[math.ceil(0.95 * len(self.seconds)) - 1]


class Large:
    """`share` is 1 for the large size and 0.1 for a tenth of it."""

    def __init__(self, site, share):
        self.site, self.waiting = site, round(WAITING * share)
        self.data = data = Data(round(1250 * share), users=round(2000 * share))
        data.add_history(round(100_000 * share))
        data.reserve(round(5000 * share))
        data.enqueue(workload.jobs(self.waiting, LARGE_GPUS, seed=7))
        data.settle()

    def measure_starts(self):
        """From the beginning of a tick over idle nodes until its last start is committed."""
        self.site.use()
        record, marks = cycle.record_starts, []
        with mock.patch.object(
            cycle, "record_starts", lambda *a: (record(*a), marks.append(time.perf_counter()))
        ):
            self.tick_s = timed_tick()
            after_s = time.perf_counter() - marks[0]
        self.starts, self.starts_s = Task.objects.filter(state="starting").count(), self.tick_s - after_s

    def refill(self):
        """Busy nodes, and a queue as long as before. A third of it may wait for cleaner hours."""
        mark_started_as_running()
        self.data.add_one_of_everything()
        more, third = workload.jobs(self.starts, LARGE_GPUS, seed=8), self.waiting // 3
        self.data.enqueue(more[:third], deferrable=True)
        self.data.enqueue(more[third:])
        timed_tick()
        self.data.settle()

    def measure_pages(self, samples):
        browsers = {False: Browser(self.data.admin), True: Browser(self.data.member)}
        visits = list(routes.visits(self.data))
        counted = {visit.name: browsers[visit.as_member].count(visit) for visit in visits}
        self.pages = {
            name: Page(status, queries, []) for name, (status, queries) in counted.items() if status != 405
        }
        answering = [visit for visit in visits if counted[visit.name][0] == 200]
        with self.site.served():
            for visit in answering:  # not counted: a first request also loads its templates
                browsers[visit.as_member].time(self.site, visit)
            for _ in range(samples):  # in rounds, so that no page meets every tick or none
                for visit in answering:
                    seconds = self.pages[visit.name].seconds
                    if len(seconds) < SAMPLES_IF_QUICK or max(seconds) > QUICK_S:
                        seconds.append(browsers[visit.as_member].time(self.site, visit))
            self._measure_bootstrap()
            self.tidectl_s = median(self._tidectl_free_s() for _ in range(5))

    def _tidectl_free_s(self):
        site = self.site.installation
        login = {"TIDE_URL": site.url, "TIDE_TOKEN": Token.issue(self.data.member, "benchmark")}
        command, began = [sys.executable, "-m", "tide.client", "free"], time.perf_counter()
        subprocess.run(command, env=site.environment | login, check=True, capture_output=True)
        return time.perf_counter() - began

    def _measure_bootstrap(self):
        path, headers, whole, unchanged = f"{contract.ROOT}/bootstrap", bearer(self.data.admin), [], []
        for _ in range(7):
            whole.append(self.site.call("GET", path, headers))
            unchanged.append(
                self.site.call("GET", path, headers | {"If-None-Match": whole[-1].headers["ETag"]})
            )
        assert {(reply.status, reply.headers["Content-Encoding"]) for reply in whole} == {(200, "gzip")}
        self.bootstrap_s, self.bootstrap_bytes = median(r.seconds for r in whole), len(whole[-1].body)
        self.unchanged_s = median(reply.seconds for reply in unchanged if reply.status == 304)


class Browser:
    def __init__(self, user):
        self.client = Client(headers={"Host": "localhost"})
        self.client.force_login(user)
        cookies = "; ".join(f"{name}={each.value}" for name, each in self.client.cookies.items())
        self.headers = {"Cookie": f"{cookies}; csrftoken={CSRF}", "X-CSRFToken": CSRF}
        self.headers["Content-Type"] = "application/x-www-form-urlencoded"

    def visit(self, visit):
        reply = self.client.post(visit.path, visit.form) if visit.form else self.client.get(visit.path)
        reply.getvalue()  # a streamed one runs its queries now
        return reply.status_code

    def count(self, visit):
        """Its status and number of queries, in this process."""
        connection.queries_log.clear()
        with CaptureQueriesContext(connection) as queries:
            status = self.visit(visit)
        return status, len(queries)

    def time(self, site, visit):
        reply = site.call(
            "POST" if visit.form else "GET", visit.path, self.headers, visit.form and urlencode(visit.form)
        )
        assert reply.status == 200, (visit.path, reply.status)
        return reply.seconds
