"""What a look at a large Slurm cluster costs the server. Slurm's output is made up; the HTTP is real."""

import json
import time
from datetime import timedelta

from django.utils import timezone

from scheduling.core.digests import digest
from scheduling.models import ExternalWorkload, OutsideJob, SlurmCluster
from tests.benchmarks import watched
from tests.benchmarks.table import Row, span
from tests.support import build, slurm_looks
from tests.support.booking import book

NODES, JOBS, BOOKINGS = 1000, 10_000, 100
HOUR = timedelta(hours=1)


def rows(site):
    admin, cluster = build.user("admin", admin=True), slurm_looks.Cluster(nodes=1, gpus=8)
    build.project("vision", admin)
    SlurmCluster.objects.update(digest=digest("tide_cluster_benchmark"))
    headers = {"Authorization": "Bearer tide_cluster_benchmark", "Content-Type": "application/json"}

    def look(work):
        body = json.dumps({"version": "1", "boot_id": "1", "slurm": {"look": cluster.printed()}})
        watched.forget_holds()
        reply = site.call("POST", "/api/v1/agent/exchange", headers, body)
        assert reply.status == 200, reply.body
        lock_s = max((seconds for seconds, _ in watched.holds()), default=0)
        figures, holds = f"{span(reply.seconds)}; lock {span(lock_s)}", reply.seconds <= 5 and lock_s <= 1
        return Row(work, figures, "at most 5 s; lock at most 1 s", holds)

    def start_jobs(count):
        """All run, since the agent leaves out other people's waiting jobs. A fifth have no GPU."""
        end = timezone.now() + 5 * HOUR
        for number in range(count):
            cluster.add_job(f"gpu{number % NODES + 1}", end, gpus=int(number // NODES % 5 < 4))

    with site.served():
        cluster.nodes = {f"gpu{number + 1}": {"Partitions": "gpu"} for number in range(NODES)}
        yield look(f"A first look at a Slurm cluster of {NODES:,} nodes")
        for number in range(BOOKINGS):
            start = timezone.now() + (6 + number) * HOUR
            book(admin, admin, 8, start, start + HOUR, pool="gpu")
        cluster.look(3)
        start_jobs(JOBS)
        yield look(f"– with {BOOKINGS} bookings, and {JOBS:,} running jobs that are all new")
        yield look("– with nothing new")
        time.sleep(1)
        for job in list(cluster.jobs)[:NODES]:
            cluster.end(job)
        start_jobs(NODES)
        yield look(f"– after {NODES:,} have ended and as many begun")
    assert (ExternalWorkload.objects.count(), OutsideJob.objects.count()) == (JOBS, NODES)
