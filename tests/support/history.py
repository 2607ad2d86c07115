"""Past work, written straight into the ledger."""

from scheduling.models import Allocation, Receipt, Reservation, Task


def _common(project, pool):
    return {"owner": project.members.first(), "project": project, "group": project.group, "pool": pool}


def _hold(pool, gpus, start, end, **fields):
    place = {"node": pool.nodes.first(), "pool": pool, "gpu_mask": (1 << gpus) - 1, "gpus": gpus}
    return Allocation.objects.create(start=start, end=end, **place, **fields)


def booked(project, pool, gpus, start, end, **fields):
    """Returns the reservation's allocation."""
    times = {"created_at": start, "start": start, "end": end, "closed_at": end} | fields
    reservation = Reservation.objects.create(gpus=gpus, state="ended", **_common(project, pool), **times)
    return _hold(pool, gpus, start, end, kind="reservation", reservation=reservation)


def ran(project, pool, gpus, start, end, *, inside=None, borrowing=None, submitted=None):
    task = Task.objects.create(
        name=f"task-{Task.objects.count()}",
        gpus=gpus,
        limit_s=3600,
        state="finished",
        reservation=inside and inside.reservation,
        submitted_at=submitted or start,
        started_at=start,
        ended_at=end,
        **_common(project, pool),
    )
    return _hold(pool, gpus, start, end, kind="task", task=task, parent=inside or borrowing)


def receipt(hold, kwh, grams, *, counted=True):
    work = hold.holder
    return Receipt.objects.create(
        **{hold.kind: work},
        group=work.group,
        project=work.project,
        site=hold.pool.site,
        counted=counted,
        month=hold.end.date().replace(day=1),
        started_at=hold.start,
        ended_at=hold.end,
        gpu_hours=0,
        energy_kwh=kwh,
        grams=grams,
    )
