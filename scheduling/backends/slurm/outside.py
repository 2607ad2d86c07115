"""Other people's jobs and reservations, as outside work."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from hardware.characters import plain_line
from hardware.importers.description import MAX_GPUS
from scheduling.backends.slurm import names
from scheduling.backends.slurm.look import ENDED, Job, Look, SlurmReservation
from scheduling.engine.attribution import ExternalWork

DAY_S = 86400
REPEATS_S = {"HOURLY": 3600, "DAILY": DAY_S, "WEEKDAY": DAY_S, "WEEKEND": DAY_S, "WEEKLY": 7 * DAY_S}
MAX_REPEATS = 8  # Slurm shows only the next. A booking on a later one is moved once Slurm refuses it.
OVERDUE_S = 120  # a job that has outlived its limit is taken to end within this time


def running(look: Look, ids: Mapping[str, int]) -> list[ExternalWork]:
    """`ids` are the nodes', by Slurm's names."""
    soon = (look.now // 60 * 60) + OVERDUE_S
    found = [
        work if (work.end or 0) > look.now else work._replace(end=soon)
        for job in look.jobs
        if not job.key and job.state not in ENDED
        for work in _parts(look, job, ids)
    ]
    for reservation in look.others_reservations:
        name = plain_line(f"Slurm reservation {reservation.name}")[:200]
        for repeat, (start, end) in enumerate(periods(reservation, look.now)):
            found += [
                ExternalWork(
                    f"reservation/{repeat}/{ids[node]}/{reservation.name[-60:]}",
                    ids[node],
                    0,
                    name=name,
                    start=start,
                    end=end,
                )
                for node in reservation.nodes & ids.keys()
            ]
    return list({work.key: work for work in found}.values())


def ended(look: Look, ids: Mapping[str, int]) -> list[ExternalWork]:
    over = (job for job in look.jobs if not job.key and job.state in ENDED)
    return [work for job in over for work in _parts(look, job, ids)]


def _parts(look: Look, job: Job, ids: Mapping[str, int]) -> Iterator[ExternalWork]:
    """squeue gives only the total of GPUs, so they are taken to be spread evenly."""
    nodes, gpus, (start, end) = job.nodes, job.gpus, job.period
    reservation = names.booking_of(look.cluster, job.reservation)
    for position, name in enumerate(nodes):
        if (node := ids.get(name)) and start:
            yield ExternalWork(
                f"job/{job.id}/{start}/{node}",
                node,
                min(gpus // len(nodes) + (position < gpus % len(nodes)), MAX_GPUS),
                reservation=reservation,
                login=job.user[:64],
                name=f"Slurm job {job.id}",
                start=start,
                end=end,
            )


def periods(reservation: SlurmReservation, now: int) -> Iterator[tuple[int, int]]:
    """Those that have not ended. Repeats are counted in UTC, so a change of clocks puts some an hour out."""
    step_s = next((REPEATS_S[flag] for flag in reservation.flags & REPEATS_S.keys()), 0)
    for repeat in range(MAX_REPEATS if step_s else 1):
        start, end = reservation.start + repeat * step_s, reservation.end + repeat * step_s
        skipped = "WEEKDAY" if datetime.fromtimestamp(start, UTC).weekday() >= 5 else "WEEKEND"
        if end > now and not (repeat and skipped in reservation.flags):
            yield start, end
