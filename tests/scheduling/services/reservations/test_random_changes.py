"""Random requests, edits, decisions and ticks, on a pool small enough for them to collide."""

from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling.core.consistency import ledger_faults
from scheduling.errors import Refusal
from scheduling.models import Amendment, Reservation
from scheduling.models.reservation import HOLDING, TERMS
from scheduling.services import reservations
from scheduling.services.reservations import Action
from scheduling.services.reservations.create import STORED
from scheduling.services.reservations.timekeeping import end_reservations, start_reservations
from tests.support import build
from tests.support.booking import asking
from tests.support.build import at

HOUR = timedelta(hours=1)


def promises():
    """Each one's terms, and its GPUs too if it has started."""
    return {
        each.pk: (
            [getattr(each, field) for field in (*TERMS, "given_model")],
            each.started_at and list(each.allocations.values_list("node", "gpu_mask", "start", "end")),
        )
        for each in Reservation.objects.filter(state__in=HOLDING)
    }


def book_something(user, rng):
    """Where it does not fit, take one of the alternatives, which must be approved."""
    start, nodes = timezone.now() + rng.randint(0, 4) * HOUR, rng.choice([1, 1, 2])
    wanted = asking(nodes * rng.randint(1, 4), start, start + rng.randint(1, 4) * HOUR, node_count=nodes)
    seen = reservations.preview(user, wanted)
    made = reservations.request(user, wanted)
    assert seen.fits == (made.state == "pending")
    taken = {} if seen.fits else asdict(rng.choice(seen.alternatives).spec)
    return reservations.adjust_and_approve(user, made.pk, {k: taken[k] for k in STORED if k in taken}).pk


def change_something(user, rng):
    chosen = rng.choice(list(Reservation.objects.all()))
    changes = rng.choice([{"end": chosen.end + rng.randint(-2, 3) * HOUR}, {"gpus": rng.randint(1, 6)}])
    try:
        fits = reservations.preview_edit(user, chosen.pk, changes).fits
    except Refusal:
        fits = False
    before = promises()
    try:
        reservations.edit(user, chosen.pk, changes)
    except Refusal:
        assert (fits, promises()) == (False, before)
    else:
        assert fits
    for amendment in Amendment.objects.filter(reservation=chosen, state="pending"):
        reservations.approve_amendment(user, amendment.pk)
    return chosen.pk


def release_something(user, rng):
    chosen = rng.choice(list(Reservation.objects.all()))
    with suppress(Refusal):
        reservations.act(user, chosen.pk, Action.END)
    return chosen.pk


@settings(max_examples=6)
@given(rng=st.randoms(use_true_random=True))
def test_no_change_disturbs_another_promise_and_previews_tell_the_truth(admin, project, clock, rng):
    with transaction.atomic():
        clock.move_to(at(8))
        build.pool("main", nodes=[4, 4, 4])
        steps = rng.choices([book_something, change_something, release_something], [4, 5, 1], k=12)
        for step in [book_something, *steps]:
            before = promises()
            before.pop(step(admin, rng), None)
            after = promises()
            assert {pk: after.get(pk) for pk in before} == before
            assert ledger_faults() == []
            clock.shift(HOUR / 4)
            end_reservations()
            start_reservations()
        transaction.set_rollback(True)
