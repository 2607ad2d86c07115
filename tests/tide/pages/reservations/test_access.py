import pytest

from scheduling.models import Event, Reservation, Series
from tests.support import build
from tests.support.booking import ask, states
from tests.support.build import at

ROUTES = {
    "stranger": [
        "GET /find/",
        "GET /timeline/",
        "GET /reservations/?show=all",
        "GET /reservations/new/",
        "POST /reservations/new/",
        "GET /reservations/{r}/",
        "GET /reservations/{r}/card/",
    ],
    "teammate": [
        "GET /reservations/{r}/edit/",
        *(f"POST /reservations/{{r}}/{verb}/" for verb in ("edit", "change", "end", "cancel")),
        "POST /amendments/{a}/withdraw/",
        "POST /series/{s}/cancel/",
    ],
    "admin": [
        *(f"POST /reservations/{{r}}/{verb}/" for verb in ("approve", "reject", "start", "flag")),
        *(
            f"POST /{noun}/{verb}/"
            for noun in ("amendments/{a}", "approvals")
            for verb in ("approve", "reject")
        ),
        "GET /amendments/{a}/fit/",
        "GET /approvals/",
    ],
}


@pytest.mark.parametrize(
    ("least", "route"), [(who, each) for who, routes in ROUTES.items() for each in routes]
)
def test_each_route_admits_only_those_with_the_right(
    client, amendment, stranger, teammate, admin, least, route
):
    series = Series.objects.create(every="day", time_zone="UTC")
    Reservation.objects.update(series=series)
    method, path = route.format(r=amendment.reservation_id, a=amendment.pk, s=series.pk).split()
    cast, events = [stranger, teammate, admin], Event.objects.count()
    first = [person.username for person in cast].index(least)
    assert client.generic(method, path).url.startswith("/sign-in/")
    for person in cast[:first]:
        client.force_login(person)
        assert client.generic(method, path).status_code == 403
    assert Event.objects.count() == events
    for person in cast[first:]:
        client.force_login(person)
        assert client.generic(method, path).status_code in (200, 302)


def test_a_stranger_sees_who_holds_what_but_not_why_or_how_to_get_on(as_, amendment, stranger, teammate):
    page = amendment.reservation.get_absolute_url()
    inside = as_(teammate).get(page).text
    assert all(words in inside for words in ("A secret model", "A secret reason", "CUDA_VISIBLE_DEVICES=0,1"))
    for path in (page, f"{page}card/", "/timeline/", "/reservations/?show=all"):
        text = as_(stranger).get(path).text
        assert "vision" in text
        assert not any(words in text for words in ("secret", "CUDA_VISIBLE_DEVICES"))


def test_only_insiders_find_a_reservation_by_its_purpose(as_, booked, stranger, teammate):
    found = [as_(who).get("/reservations/?show=all&q=secret").context["page"] for who in (teammate, stranger)]
    assert [list(page) for page in found] == [[booked], []]


def test_a_member_cannot_approve_their_own_change_from_the_edit_form(as_, booked, owner):
    sent = as_(owner).post(f"/reservations/{booked.pk}/change/", {"gpus": 8, "approve": "yes"})
    booked.refresh_from_db()
    assert (sent.status_code, booked.gpus) == (403, 2)


def test_an_approver_sees_and_decides_only_their_own_pools(as_, owner, approver):
    build.pool("other", nodes=[8])
    mine, theirs = ask(owner, 1, at(9), at(10)), ask(owner, 1, at(9), at(10), pool="other")
    assert list(as_(approver).get("/approvals/").context["page"]) == [mine]
    as_(approver).post("/approvals/approve/", {"requests": [mine.pk, theirs.pk]})
    too_many = as_(approver).get(ask(owner, 8, at(9), at(10)).get_absolute_url()).context
    assert (
        "other" in [each.pool.pk for each in too_many["preview"].alternatives],
        too_many["approvable"],
    ) == (True, {"main"})
    assert states(mine, theirs) == ["approved", "pending"]
