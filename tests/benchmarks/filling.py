"""An installation's data at a chosen size. The bulk goes straight into the tables."""

import math
import random
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from hardware.models import Gpu, Node, Policy
from scheduling.core import bulk
from scheduling.models import (
    Allocation,
    Attempt,
    Cluster,
    ClusterPool,
    Delivery,
    Event,
    EventKind,
    GpuReading,
    Login,
    NodeReport,
    Notice,
    Project,
    ProjectNamespace,
    Receipt,
    Replica,
    Reservation,
    Role,
    SlurmCluster,
    Task,
    User,
    UserProfile,
    Webhook,
)
from scheduling.services import reservations, tasks
from scheduling.services.nodes import schedule_maintenance
from scheduling.services.queue.shares import sample_shares
from scheduling.services.reports import summary
from tests.benchmarks import workload
from tests.benchmarks.rows import load, next_id, on_postgres
from tests.benchmarks.workload import CPUS_PER_GPU, GPUS_PER_NODE, GROUPS, MEMORY_GIB_PER_GPU
from tests.support import build, queueing
from tests.support.booking import asking
from tests.support.carbon import give_hours

POOL, EMPTY_POOL, MODEL, HISTORY_DAYS = "main", "pods", "H100", 90


class Data:
    """One pool, since searches and the timeline work a pool at a time and so find one large pool hardest.

    The pool is bound to a host that does not exist, so starts are recorded and nothing is launched.
    """

    def __init__(self, nodes, users=GROUPS):
        self.now = timezone.now().replace(second=0, microsecond=0)
        self.pool = build.pool(POOL, backend="local", host="no-such-host")
        size = {"cpus": GPUS_PER_NODE * CPUS_PER_GPU, "memory_gib": GPUS_PER_NODE * MEMORY_GIB_PER_GPU}
        load(Node, ({"name": f"node-{n:04}"} for n in range(nodes)), pool=POOL, **size)
        self.nodes = list(Node.objects.values_list("id", flat=True))
        boards = ({"node": node, "index": index} for node in self.nodes for index in range(GPUS_PER_NODE))
        load(Gpu, boards, vendor="NVIDIA", model=MODEL, memory_gib=80)

        self.admin = User.objects.create(username="admin", is_superuser=True, is_staff=True)
        people = bulk.create([User(username=f"user-{n}") for n in range(users)])
        self.member = people[0]
        projects = [
            build.project(f"project-{n}", *people[n::GROUPS], in_group=f"group-{n}") for n in range(GROUPS)
        ]
        projects[0].members.add(self.admin)
        profiles = (
            {"user": user.pk, "group": projects[n % GROUPS].group_id} for n, user in enumerate(people)
        )
        load(UserProfile, profiles, trusted=True)
        self.payers = [
            {"owner": people[n].pk, "project": p.pk, "group": p.group_id} for n, p in enumerate(projects)
        ]

    def at(self, hours):
        return self.now + timedelta(hours=hours)

    def ask(self, booking, **fields):
        period = self.at(booking.start_h), self.at(booking.end_h)
        return asking(booking.gpus, *period, project="project-0", cpus=booking.gpus * CPUS_PER_GPU, **fields)

    @transaction.atomic
    def reserve(self, count):
        bookings = dict(enumerate(workload.calendar(len(self.nodes), count), start=next_id(Reservation)))
        terms = {
            pk: {
                "gpus": b.gpus,
                "cpus": b.gpus * CPUS_PER_GPU,
                "start": self.at(b.start_h),
                "end": self.at(b.end_h),
            }
            for pk, b in bookings.items()
        }
        promised = {"pool": POOL, "state": "approved", "given_model": MODEL, "decided_at": self.now}
        load(
            Reservation,
            ({"id": pk, **self.payers[(pk - 1) % GROUPS], **terms[pk]} for pk in bookings),
            **promised,
        )
        holds = (
            {"reservation": pk, "node": self.nodes[b.node], "gpu_mask": 2**b.gpus - 1, **terms[pk]}
            for pk, b in bookings.items()
        )
        load(Allocation, holds, kind="reservation", pool=POOL)

    @transaction.atomic
    def enqueue(self, jobs, **same):
        """They came evenly over the last hour."""
        self._tasks(jobs, [{"submitted_at": self.at(n / len(jobs) - 1)} for n in range(len(jobs))], **same)

    def _tasks(self, jobs, fields, **same):
        numbered = dict(enumerate(jobs, start=next_id(Task)))
        tasks = [
            {"id": pk, "name": f"task-{pk}", "gpus": job.gpus, "limit_s": 60 * job.limit_min}
            | self.payers[job.group]
            | more
            for (pk, job), more in zip(numbered.items(), fields, strict=True)
        ]
        load(Task, tasks, pool=POOL, **same)
        load(Task.pools.through, ({"task": pk} for pk in numbered), pool=POOL)
        each = {pk: job.gpus // job.nodes for pk, job in numbered.items()}
        roles = (
            {"id": pk, "task": pk, "replicas": job.nodes, "gpus": each[pk], "cpus": each[pk] * CPUS_PER_GPU}
            for pk, job in numbered.items()
        )
        load(Role, roles, command="true")
        return tasks

    @transaction.atomic
    def add_history(self, count):
        """Finished tasks, one after another on each node, with all the rows that a real one leaves."""
        on_postgres("SET LOCAL session_replication_role = replica")  # skips the checks of foreign keys
        rng, slot_h = random.Random(5), HISTORY_DAYS * 24 * len(self.nodes) / count
        times = []
        for number in range(count):
            start_h = (number / len(self.nodes) + 1) * slot_h - (HISTORY_DAYS * 24 + 2 * slot_h)
            hours = start_h - rng.uniform(0, 2), start_h, start_h + rng.uniform(0.05, 0.95) * slot_h
            times.append(
                dict(zip(("submitted_at", "started_at", "ended_at"), map(self.at, hours), strict=True))
            )
        tasks = self._tasks(workload.jobs(count, (1, 2, 4, 8), seed=6), times, state="finished")
        first_hold = next_id(Allocation)
        holds = (
            {
                "id": first_hold + n,
                "task": t["id"],
                "node": self.nodes[n % len(self.nodes)],
                "gpus": t["gpus"],
            }
            | {"gpu_mask": 2 ** t["gpus"] - 1, "start": t["started_at"], "end": t["ended_at"]}
            for n, t in enumerate(tasks)
        )
        load(Allocation, holds, kind="task", pool=POOL)
        load(Attempt, (_of(t, "id", "started_at", "ended_at") for t in tasks))
        replicas = (
            {"attempt": t["id"], "role": t["id"], "allocation": first_hold + n} for n, t in enumerate(tasks)
        )
        load(Replica, replicas, rank=0, state="gone", exit_code=0)
        receipts = (
            _of(t, "group", "project", "started_at", "ended_at")
            | {"month": t["ended_at"].date().replace(day=1)}
            for t in tasks
        )
        load(Receipt, receipts, site=self.pool.site_id, gpu_hours=40, energy_kwh=30, grams=9000)
        self._tell(tasks)

    def _tell(self, tasks):
        steps = {
            "submitted_at": EventKind.TASK_SUBMITTED,
            "started_at": EventKind.TASK_STARTED,
            "ended_at": EventKind.TASK_FINISHED,
        }
        events = (
            _of(t, "project")
            | {"at": t[moment], "kind": kind.value, "message": f"It {kind.partition('.')[2]}."}
            for t in tasks
            for moment, kind in steps.items()
        )
        first = next_id(Event)
        load(Event, events, pool=POOL)
        last_of_each = ({"event": first + 3 * n + 2, "user": t["owner"]} for n, t in enumerate(tasks))
        load(Notice, last_of_each)

    def add_one_of_everything(self):
        """So that each page has its subject, the approvers an inbox, and the planner a forecast."""
        grams = [round(300 + 120 * math.sin(hour * math.pi / 12)) for hour in range(35 * 24)]
        give_hours(self.pool.site, self.at(1 - len(grams)).replace(minute=0), grams)
        for booking in workload.requests(30, within_h=120):
            reservations.request(self.member, self.ask(booking))
        far = workload.Booking(None, 1, 500, 502)
        reservations.request_series(
            self.member, self.ask(far), reservations.Repeat("day", self.at(600).date())
        )
        first = Reservation.objects.get(pk=1)
        reservations.edit(self.member, first.pk, {"end": first.end + timedelta(hours=1)})
        cluster = Cluster.objects.create(name="idle", site=self.pool.site, next_sync_at=self.at(24))
        ProjectNamespace.objects.create(
            cluster=cluster, project=Project.objects.get(name="project-0"), namespace="lab"
        )
        ClusterPool.objects.create(cluster=cluster, pool=build.pool(EMPTY_POOL, backend="kubernetes"))
        SlurmCluster.objects.create(name="idle", site=self.pool.site)
        webhook = Webhook.objects.create(name="off", url="https://hooks.invalid/", enabled=False)
        Delivery.objects.create(webhook=webhook, event=Event.objects.first(), due_at=None, sent_at=self.now)
        Login.objects.create(name="member", user=self.member)
        self._add_watched_servers()
        grid = queueing.spec("sweep", array="1-100", pools=[POOL], project="project-0", image="busybox")
        tasks.stop(self.admin, tasks.submit(self.admin, grid).sweep)
        began = self.at(-24 * HISTORY_DAYS)
        self.pool.prices.create(start=began.date(), since=began, per_gpu_hour="1.25", currency="EUR")
        Policy.objects.create(pool=self.pool, name="fabric", label="fabric=infiniband")
        schedule_maintenance(self.admin, Node.objects.get(pk=self.nodes[-1]), self.at(700), self.at(704))

    def _add_watched_servers(self):
        """Readings come only from machines that people log in to, so these are a small pool besides."""
        servers = build.pool("servers", nodes=[GPUS_PER_NODE] * (len(self.nodes) // 25))
        self.servers = list(servers.nodes.values_list("id", flat=True))
        load(NodeReport, ({"node": node} for node in self.servers), at=timezone.now())
        boards = ({"report": node, "index": index} for node in self.servers for index in range(GPUS_PER_NODE))
        load(GpuReading, boards, utilisation_percent=90, memory_used_mib=60_000, is_busy=True)

    def settle(self):
        """What autovacuum and the periodic jobs would long since have done."""
        on_postgres("VACUUM ANALYZE", "CHECKPOINT")
        summary.refresh()
        sample_shares()


def mark_started_as_running():
    """In place of a backend."""
    Replica.objects.filter(state="recorded").update(state="running")
    Task.objects.filter(state="starting").update(state="running")


def _of(task, *names):
    return {"task": task["id"], **{name: task[name] for name in names}}
