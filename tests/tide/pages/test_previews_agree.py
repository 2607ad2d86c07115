"""In random situations, each badge, preview and button says what its action then does."""

import html
import random
import re
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

import pytest
from django.db import transaction

from hardware.models import Node
from scheduling.errors import Refusal
from scheduling.models import Group, Reservation
from scheduling.models.reservation import UNDECIDED
from scheduling.services import nodes, reservations
from scheduling.services.reservations import Action, Repeat, review
from tests.support import build
from tests.support.booking import asking
from tests.support.build import at

HOUR = timedelta(hours=1)
SEEDS = range(6)


def random_ask(rng):
    start, named = at(rng.randint(9, 12)), rng.sample(list(Node.objects.values_list("pk", flat=True)), 2)
    shapes = [
        {"gpus": rng.randint(1, 8)},
        {"gpus": rng.randint(2, 9), "node_count": 2},
        {"gpus": rng.choice([0, 3]), "named_nodes": named[:1]},
        {"gpus": 0, "named_nodes": named, "node_count": 2},
    ]
    return asking(start=start, end=start + rng.randint(1, 3) * HOUR, **rng.choices(shapes, [5, 2, 2, 1])[0])


def settle():
    for each in Reservation.objects.filter(state__in=UNDECIDED).order_by("pk"):
        review.settle_afresh(each)


def trying(action, *arguments):
    """What it returns, or None if it is refused. Either way it is undone."""
    with suppress(Refusal), transaction.atomic():
        done = action(*arguments)
        transaction.set_rollback(True)
        return done
    return None


def is_offered(page, label):
    return bool(re.search(rf"<(a|button)\b(?![^>]* disabled)[^>]*>(<svg[^>]*>.*?</svg>)?{label}<", page))


@pytest.fixture
def situations(owner, admin, clock, settings):
    """Requests that were all made before any was approved, and limits that came later. No tick has run."""

    def each():
        for seed in SEEDS:
            with transaction.atomic():
                rng, settings.TIDE_MAX_UNDECIDED_REQUESTS = random.Random(seed), 100
                pool = build.pool("main", nodes=[8, 4, 4])
                made = []
                for _ in range(8):
                    with suppress(Refusal):
                        made.append(reservations.request(owner, random_ask(rng)))
                for request in rng.sample(made, 3):
                    with suppress(Refusal):
                        reservations.act(admin, request.pk, Action.APPROVE)
                Group.objects.update(
                    monthly_gpu_hours=rng.choice([None, 30, 60]), gpu_quota=rng.choice([None, None, 10])
                )
                pool.longest_reservation_hours = rng.choice([None, 2])
                pool.auto_approve_gpus = rng.choice([None, 3])
                pool.save()
                settings.TIDE_MAX_UNDECIDED_REQUESTS = rng.choice([5, 100, 100])
                yield rng
                transaction.set_rollback(True)

    with closing(each()) as generator:
        yield generator


def test_approve_and_start_are_offered_when_they_would_work(situations, client, admin):
    client.force_login(admin)
    outcomes = set()
    for _ in situations:
        rows = client.get("/approvals/").text.split('aria-label="Select request ')[1:]
        for row in rows:
            pk = int(row.partition('"')[0])
            works = bool(trying(reservations.act, admin, pk, Action.APPROVE))
            card = client.get(f"/reservations/{pk}/card/").text
            said = "Fits<" in row, is_offered(row, "Approve"), is_offered(card, "Approve")
            assert (*said, reservations.preview_edit(admin, pk, {}).fits) == (works,) * 4
            outcomes.add(("approve", works))
        for each in Reservation.objects.filter(state="approved"):
            works = bool(trying(reservations.act, admin, each.pk, Action.START))
            assert is_offered(client.get(each.get_absolute_url()).text, "Start now") == works
            outcomes.add(("start", works))
    assert len(outcomes) == 4


def test_a_request_and_its_alternatives_end_as_previewed(situations, owner):
    outcomes = set()
    for rng in situations:
        for wanted in [random_ask(rng) for _ in range(5)]:
            preview, made = reservations.preview(owner, wanted), trying(reservations.request, owner, wanted)
            said = "approved" if preview.automatic else "pending" if preview.fits else "conflict"
            assert (made and made.state) == (None if preview.refusal else said)
            for offer in preview.alternatives:
                taken = trying(reservations.request, owner, offer.spec)
                assert taken.state == ("approved" if offer.automatic else "pending")
            outcomes.add(made and made.state)
    assert outcomes == {None, "approved", "pending", "conflict"}


def test_a_series_stores_the_dates_and_costs_the_hours_that_were_previewed(situations, owner, admin):
    def request_and_approve(*asked):
        series = reservations.request_series(owner, *asked).series
        stored = [each.start for each in series.reservations.order_by("start")]
        reservations.decide_series(admin, series.pk, approve=True)
        month = reservations.Allowance(Group.objects.get(), at(8)).balance()
        return stored, [month.left] if month else []

    def foresee(*asked):
        preview = reservations.preview_series(owner, *asked)
        kept = [each.reservation.start for each in preview.dates if not each.is_left_out]
        return (kept, [month.left for month in preview.budget]) if kept else None

    sizes = set()
    for rng in situations:
        for skips in (False, True):
            asked = random_ask(rng), Repeat("day", at(0, day=3).date(), skips)
            done = trying(request_and_approve, *asked)
            assert trying(foresee, *asked) == done
            sizes.add(len(done[0]) if done else 0)
    assert sizes > {0, 4}


def test_book_this_node_is_offered_when_its_request_would_be_stored(situations, client, owner):
    client.force_login(owner)
    outcomes = set()
    for rng in situations:
        for node in Node.objects.all():
            page = client.get(node.get_absolute_url(), {"hours": rng.randint(1, 3)}).text
            link = html.unescape(re.search(r'href="(/reservations/new/\?node=[^"]*)"', page)[1])
            stored = trying(reservations.request, owner, client.get(link).context["trial"].filled_in())
            assert is_offered(page, "Book this node") == bool(stored)
            outcomes.add(stored and stored.state == "conflict")
    assert outcomes == {None, False}


LOSSES = {
    "migrate": nodes.migrate,
    "maintenance": lambda by, node, _, **how: nodes.schedule_maintenance(by, node, at(9), at(12), **how)[1],
    "gpu": lambda by, node, _, **how: nodes.take_gpu_out_of_service(by, node, 0, **how),
}


@pytest.mark.parametrize("change", LOSSES)
def test_a_loss_of_capacity_names_the_requests_that_it_puts_in_conflict(situations, admin, change):
    named = 0
    for rng in situations:
        settle()
        node, spare = rng.choice(list(Node.objects.all())), build.pool("spare")
        make = partial(LOSSES[change], admin, node, spare)
        handling = rng.choice([nodes.Handling.FORCE, nodes.Handling.WAIT])
        pending = list(Reservation.objects.filter(state="pending").order_by("pk"))
        said = [each.work for each in make(handling=handling, preview=True).without_room]
        make(handling=handling)
        for each in pending:
            assert (trying(state_after_review, each) == "conflict") == (each in said)
        named += len(said)
    assert named


def state_after_review(request):
    review.settle_afresh(request)
    return request.state
