import pytest
from django.utils import timezone

from scheduling.core import ledger
from scheduling.engine import booking
from scheduling.models import EventKind, Reservation
from scheduling.services.reservations import Action, act, approval, transitions
from tests.support import build
from tests.support.api import api
from tests.support.booking import ask, book, states
from tests.support.build import at
from tests.support.contract import MINIMAL, ROOT

pytestmark = pytest.mark.usefixtures("pool")


def fits(*requests):
    rows = list(Reservation.objects.filter(pk__in=[each.pk for each in requests]).order_by("pk"))
    return [verdict.fits for verdict in approval.verdicts(rows, timezone.now())]


def test_an_approval_makes_few_queries(owner, admin, django_assert_max_num_queries):
    request, client = ask(owner, 2, at(10), at(12)), api(admin)
    with django_assert_max_num_queries(21):
        client.post(f"{ROOT}/reservations/{request.pk}/lifecycle", {"action": "approve"}, headers=MINIMAL)
    assert states(request) == ["approved"]


def test_a_list_does_not_search_again_for_known_conflicts(owner, admin, monkeypatch):
    book(owner, admin, 8, at(10), at(12))
    conflicts = [ask(owner, 8, at(10), at(12)) for _ in range(3)]
    monkeypatch.delattr(booking, "book")
    assert fits(*conflicts) == [False] * 3


def test_a_list_finds_room_by_moving_others_before_the_tick_does(owner, admin, pool):
    spare = build.node(pool, "spare")
    book(owner, admin, 4, at(10), at(12))
    pinned = book(owner, admin, 4, at(10), at(12), named_nodes=[spare.pk])
    leaving = book(owner, admin, 4, at(10), at(12), named_nodes=[spare.pk])
    conflict = ask(owner, 8, at(10), at(12))
    assert fits(conflict) == [False]
    act(owner, leaving.pk, Action.CANCEL)
    assert (states(conflict, pinned), fits(conflict)) == (["conflict", "approved"], [True])


def test_a_move_that_is_not_in_the_table_is_a_fault(owner):
    request = ask(owner, 1, at(10), at(12))
    with pytest.raises(ledger.LedgerFault, match="which is pending"), ledger.locked():
        transitions.close(EventKind.RESERVATION_ENDED, request, "Ended.")
    assert states(request) == ["pending"]
