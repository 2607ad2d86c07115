"""A pool's rules for reservations."""

from datetime import datetime, timedelta

from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import sharing
from scheduling.engine.parts import is_part
from scheduling.errors import Invalid
from scheduling.models import ConflictCause, Reservation


def refusal(reservation: Reservation, now: datetime) -> Invalid | None:
    pool = reservation.pool
    if (
        is_part(reservation.gpus)
        and not reservation.mig_profile
        and (refused := sharing.refusal([pool], "gpus"))
    ):
        return refused
    if not pool.gpu_sharing and has_shared_seats(reservation):
        return Invalid.at(
            "pool",
            Phrase(
                "{pool} gives out only whole GPUs, but each student of {project} gets {gpus:gpus}. "
                "Choose another pool, or ask an admin to allow parts.",
                pool=pool,
                project=reservation.project,
                gpus=reservation.project.student_gpus,
            ),
        )
    if pool.longest_reservation_hours is not None and reservation.hours > pool.longest_reservation_hours:
        return Invalid.at(
            "end",
            Phrase(
                "A reservation in {pool} may last at most {most:,} hours, and this one would last "
                "{hours:,.1f}.",
                pool=pool,
                most=pool.longest_reservation_hours,
                hours=reservation.hours,
            ),
        )
    if pool.horizon_days is not None and (reservation.end - now) / timedelta(days=1) > pool.horizon_days:
        return Invalid.at(
            "end",
            Phrase(
                "A reservation in {pool} must end within {days:,} days from now.",
                pool=pool,
                days=pool.horizon_days,
            ),
        )
    return None


def has_shared_seats(reservation: Reservation) -> bool:
    """Whether students' notebooks need the pool to allow parts. Inside a reserved part, they do not."""
    has_seats = reservation.gpus >= 1 and registry.capabilities(reservation.pool).runs_notebooks
    return has_seats and is_part(reservation.project.student_gpus)


def is_automatic(reservation: Reservation) -> bool:
    """The pool sets a threshold, and the reservation is within all that it sets.

    A node without GPUs counts as one GPU, or a request for every CPU in the pool would pass.
    """
    pool = reservation.pool
    thresholds = [
        (pool.auto_approve_gpus, max(reservation.gpus, reservation.node_count)),
        (pool.auto_approve_hours, reservation.hours),
    ]
    within = [asked <= most for most, asked in thresholds if most is not None]
    is_flagged = reservation.conflict_cause == ConflictCause.FLAGGED
    escapes_limits = reservation.for_class and pool.limits_each_person  # anyone can call a project a class
    return pool.is_open and not (is_flagged or escapes_limits) and bool(within) and all(within)
