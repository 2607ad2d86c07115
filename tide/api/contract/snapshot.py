"""The whole installation in the contract's words. It reads tuples, as there may be 10,000 GPUs."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import cache
from math import ceil
from typing import Any

import orjson
from django.db.models import Case, OuterRef, Q, Subquery, TextField, When
from django.db.models.functions import Cast
from django.utils import timezone

from hardware.models import Policy, Pool
from scheduling.core import holdings
from scheduling.core.bulk import InParts, Seconds
from scheduling.engine.parts import from_parts, is_part
from scheduling.models import Allocation, Reservation, Task
from scheduling.models.reservation import LIVE
from scheduling.models.task import DONE, TaskState
from tide.api.contract.layout import Layout

RECENT = timedelta(days=7)
MAX_RECENT = 1000

STATUS = {
    **dict.fromkeys(("pending", "conflict"), "pending"),
    **dict.fromkeys(("approved", "running", "ended"), "approved"),
    **dict.fromkeys(("rejected", "cancelled", "expired"), "rejected"),
}

Rows = list[dict[str, Any]]
Stamp = Callable[[float], str]


def snapshot() -> dict[str, Rows]:
    now, zone = timezone.now(), timezone.get_current_timezone()
    stamp = cache(lambda seconds: datetime.fromtimestamp(seconds, zone).isoformat(timespec="seconds"))
    layout, policies = Layout(), list(Policy.objects.all())
    nodes = _nodes(layout, policies, now)
    reservations, schedule = _reservations(layout, stamp, now)
    return {
        "pools": _pools(layout, nodes, policies, now),
        "reservations": reservations,
        "tasks": _tasks(stamp, now),
        "nodes": nodes,
        "policies": [_policy(policy) for policy in policies],
        "scheduleReservations": schedule,
    }


def _gpus(name: str, gpus: float) -> dict[str, float]:
    """The contract has whole numbers, so a part is rounded up, with the exact amount beside it."""
    return {name: gpus} if isinstance(gpus, int) else {name: ceil(gpus), f"{name}Exact": gpus}


def _pools(layout: Layout, nodes: Rows, policies: list[Policy], now: datetime) -> Rows:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for node, row in zip(layout.nodes, nodes, strict=True):
        totals[node.pool].update(
            nodes=1,
            totalGpu=row["totalGpu"],
            usedGpu=row["usedGpuExact" if "usedGpuExact" in row else "usedGpu"],
            cpu=node.cpus,
            memory=int(node.memory_gib),
        )
    zone = timezone.get_default_timezone()
    midnight = datetime.combine(timezone.localdate(now, zone), time(), zone)
    pools = list(Pool.objects.all())
    reserved = holdings.reserved_gpus([pool.pk for pool in pools], midnight, midnight + timedelta(days=1))
    return [
        {
            "id": pool.pk,
            "name": pool.name,
            "type": pool.type,
            "status": pool.status,
            "taint": ",".join(
                str(t) for each in policies if each.pool_id == pool.pk for t in each.node_taints
            ),
            **_gpus("reservedToday", max(gpus for _, gpus in reserved[pool.pk])),
            **_gpus("usedGpu", totals[pool.pk]["usedGpu"]),
            **{key: totals[pool.pk][key] for key in ("nodes", "totalGpu", "cpu", "memory")},
        }
        for pool in pools
    ]


def _nodes(layout: Layout, policies: list[Policy], now: datetime) -> Rows:
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    taints: dict[str, list[str]] = defaultdict(list)
    for policy in policies:
        labels[policy.pool_id] |= policy.node_labels
        taints[policy.pool_id] += map(str, policy.node_taints)
    used, tasks = holdings.gpus_used_by_node(now), holdings.tasks_by_node(now)
    return [
        {
            "id": str(node.id),
            "name": node.name,
            "pool": node.pool,
            "gpuModel": ",".join(filter(None, dict.fromkeys(layout.boards[node.id].models))),
            "totalGpu": len(layout.boards[node.id].models),
            **_gpus("usedGpu", used.get(node.id, 0)),
            "runningTasks": tasks.get(node.id, 0),
            "labels": ",".join(f"{key}={value}" for key, value in (node.labels | labels[node.pool]).items()),
            "taints": ",".join(dict.fromkeys([*node.taints, *taints[node.pool]])),
        }
        for node in layout.nodes
    ]


def _policy(policy: Policy) -> dict[str, Any]:
    fields = ("name", "label", "taint", "effect", "enabled")
    return {"pool": policy.pool_id, **{field: getattr(policy, field) for field in fields}}


def _reservations(layout: Layout, stamp: Stamp, now: datetime) -> tuple[Rows, Rows]:
    closed = Reservation.objects.filter(closed_at__gte=now - RECENT).order_by("-closed_at")
    shown = Reservation.objects.filter(Q(state__in=LIVE) | Q(id__in=closed.values("id")[:MAX_RECENT]))
    parts = defaultdict(list)
    held = Allocation.objects.filter(reservation__in=shown.values("id"))
    for reservation, node, gpus in holdings.held_to_the_end(held).values_list(
        "reservation", "node", "gpu_mask"
    ):
        parts[reservation].append((node, gpus))
    reservations, schedule, started = [], [], holdings.held_gpus_by_id(shown, now)
    columns = (
        *("id", "project__name", "applicant", "owner__username", "pool", "gpus"),
        *(Seconds("start"), Seconds("end"), "state", Cast("tentative_placement", TextField())),
    )
    for pk, project, applicant, owner, pool, gpus, start, end, state, tentative in shown.values_list(
        *columns
    ):
        where = {"pool": pool, "start": stamp(start), "end": stamp(end)}
        who = {"id": str(pk), "project": project, "applicant": applicant or owner}
        size = _gpus("gpu", started.get(pk, gpus))
        reservations.append({**who, **where, **size, "status": STATUS[state], "fulfillment": state})
        if STATUS[state] != "rejected":
            # Bars of parts of one GPU overlap, and only this tells that from a double booking.
            part = {"gpuCountExact": gpus} if is_part(gpus) else {}
            schedule += [
                {"reservationId": str(pk), **where, "gpuStart": first, "gpuCount": count, "statusKey": state}
                | part
                for first, count in layout.runs(pool, parts.get(pk) or orjson.loads(tentative))
            ]
    return reservations, schedule


def _tasks(stamp: Stamp, now: datetime) -> Rows:
    done = Task.objects.filter(ended_at__gte=now - RECENT).order_by("-ended_at")
    done_ids = list(done.values_list("id", flat=True)[:MAX_RECENT])
    live = [state for state in TaskState if state not in DONE]
    last_pool = Allocation.objects.filter(task=OuterRef("pk")).order_by("-id").values("pool")[:1]
    ran_in = Case(When(started_at__isnull=False, then=Subquery(last_pool)))  # not looked up for the queue
    # With the ids listed, both tests use an index. With a subquery, every task would be read.
    shown = Task.objects.filter(Q(state__in=live) | Q(id__in=done_ids)).annotate(ran_in=ran_in)
    columns = (
        "name",
        "project__name",
        "reservation",
        "pool",
        "ran_in",
        InParts("gpus"),
        "state",
        Seconds("started_at"),
    )
    return [
        {
            "name": name,
            "project": project,
            "reservationId": str(reservation or ""),
            "pool": ran_in or home,
            **_gpus("gpu", from_parts(parts)),
            "status": state,
            "start": stamp(started_at) if started_at else "",
        }
        for name, project, reservation, home, ran_in, parts, state, started_at in shown.values_list(*columns)
    ]
