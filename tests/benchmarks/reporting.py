"""How long the overview, the reports, the audit trail and the recording of notices take at a large size.

    TIDE_DATA_DIR=$(mktemp -d) python -m tests.benchmarks.reporting

It fills an empty database, so set DATABASE_URL only to one made for the purpose. The rows are written
straight into the tables, since only their number matters here.
"""

import os
import random
import statistics
import time
from datetime import timedelta

import django
import psutil

PAGES = [
    "/",
    "/?span=fortnight",
    *(f"/reports/?by={by}" for by in ("group", "project", "pool", "month")),
    "/reports/usage.csv?by=project",
    "/audit/",
    "/audit/?text=task-4242",
    "/audit/?text=nowhere",
    "/notices/",
]


def fill(admin, now):
    """10,000 GPUs; 100,000 tasks done in 90 days, 3,000 running, 5,000 waiting; 5,000 reservations."""
    from hardware.models import Gpu, Node
    from scheduling.models import Allocation, Event, Notice, Receipt, Reservation, Task
    from tests.support import build

    draw = random.Random(1)
    pools = [build.pool(f"pool-{n}", site=f"site-{n % 3}") for n in range(10)]
    projects = [build.project(f"project-{n}", admin, in_group=f"group-{n % 20}") for n in range(100)]
    nodes = Node.objects.bulk_create(Node(name=f"node-{n}", pool=pools[n % 10]) for n in range(1250))
    Gpu.objects.bulk_create(Gpu(node=node, index=i, model="H100") for node in nodes for i in range(8))

    def period(first_hour, last_hour):
        start = now + timedelta(hours=draw.uniform(first_hour, last_hour))
        return {"start": start, "end": start + timedelta(hours=draw.uniform(0.5, 3))}

    def work():
        project, node = draw.choice(projects), draw.choice(nodes)
        charged = {"project_id": project.pk, "group_id": project.group_id}
        hold = {"node_id": node.pk, "pool_id": node.pool_id, "gpus": 1, "gpu_mask": 1}
        return charged, {"owner_id": admin.pk, "pool_id": node.pool_id, "gpus": 1, **charged}, hold

    rows = {model: [] for model in (Task, Reservation, Allocation, Receipt, Event, Notice)}
    for pk, state in enumerate(["finished"] * 100_000 + ["running"] * 3000 + ["pending"] * 5000, start=1):
        charged, common, hold = work()
        times = period(-90 * 24, -3) if state == "finished" else period(-0.4, 0)
        task = Task(pk, name=f"task-{pk}", state=state, limit_s=3600, submitted_at=times["start"], **common)
        rows[Task].append(task)
        about = {"task_id": pk, "project_id": task.project_id, "pool_id": task.pool_id, "at": times["start"]}
        rows[Event].append(Event(kind="task.submitted", message="Submitted.", **about))
        if state != "pending":
            task.started_at = times["start"]
            rows[Allocation].append(Allocation(kind="task", task_id=pk, **hold, **times))
            rows[Event].append(Event(kind="task.started", message="Started on one node.", **about))
        if state == "finished":
            task.ended_at = times["end"]
            ran = {"started_at": task.started_at, "ended_at": task.ended_at, "month": task.ended_at.date()}
            figures = {"gpu_hours": 1, "energy_kwh": 1, "grams": 200, "site_id": pools[0].site_id}
            rows[Receipt].append(Receipt(task_id=pk, **charged, **ran, **figures))
            rows[Event].append(Event(kind="task.finished", message="Finished.", **about))
    for pk in range(1, 5001):
        (_, common, hold), times = work(), period(1, 14 * 24)
        rows[Reservation].append(Reservation(pk, state="approved", decided_at=now, **common, **times))
        rows[Allocation].append(Allocation(kind="reservation", reservation_id=pk, **hold, **times))
    for model, each in rows.items():
        model.objects.bulk_create(each, batch_size=5000)
    Notice.objects.bulk_create(Notice(user=admin, event=event) for event in rows[Event][2:15_000:3])


def cpu_s():
    """Ours, and that of the PostgreSQL process that serves us, which must be on this machine."""
    from django.db import connection

    if connection.vendor != "postgresql":
        return time.process_time()
    return time.process_time() + sum(psutil.Process(connection.connection.info.backend_pid).cpu_times()[:2])


def measure(name, act, times=7):
    wall_ms, cpu_ms = [], []
    for _ in range(times):
        began, began_cpu = time.perf_counter(), cpu_s()
        act()
        wall_ms.append(1000 * (time.perf_counter() - began))
        cpu_ms.append(1000 * (cpu_s() - began_cpu))
    print(f"{name:40} {statistics.median(wall_ms):6.0f} ms ({statistics.median(cpu_ms):.0f} ms of CPU)")


def main():
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tide.settings")
    django.setup()
    from django.core.management import call_command
    from django.db import connection, transaction
    from django.test import Client
    from django.utils import timezone

    from scheduling.models import Happened, Task
    from scheduling.services import events, ledger
    from scheduling.services.reports import summary
    from tests.support import build
    from tide.accounts.models import User

    call_command("migrate", verbosity=0)
    if not User.objects.exists():
        with transaction.atomic():
            fill(build.user("benchmark", admin=True), timezone.now())
    if connection.vendor == "postgresql":  # as its autovacuum soon would, and with all work in one process
        connection.cursor().execute("ANALYZE; SET max_parallel_workers_per_gather = 0")
    measure("refresh the summary (background)", summary.refresh, times=1)
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.get(username="benchmark"))

    def get(path):
        assert client.get(path).status_code == 200

    for path in PAGES:
        measure(path, lambda path=path: get(path))
    running = list(Task.objects.filter(state="running"))

    def record(kind):
        with ledger.locked():
            events.record_all([events.draft(kind, task, "It happened.") for task in running])
            transaction.set_rollback(True)

    measure("3,000 events that tell nobody", lambda: record(Happened.TASK_STARTED), times=3)
    measure("3,000 events with a notice each", lambda: record(Happened.TASK_FINISHED), times=3)


if __name__ == "__main__":
    main()
