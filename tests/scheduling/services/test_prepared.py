from collections.abc import Sequence
from datetime import datetime

import pytest
from django.core.exceptions import ObjectDoesNotExist
from django.db import IntegrityError, connection, transaction
from django.forms import model_to_dict

from scheduling import prepared
from scheduling.models import Event, Group, Reservation
from scheduling.prepared import statement
from tests.support.booking import ask
from tests.support.build import at

AWKWARD = "100% 'sure' \\ %s $1 \"气象\""


@prepared.objects
def with_pool(pk: int):
    return Reservation.objects.filter(pk=pk).select_related("pool__site", "series")


@prepared.rows
def said(ids: Sequence[int], message: str, since: datetime):
    rows = Event.objects.filter(id__in=ids, message=message, at__gte=since).exclude(note=AWKWARD)
    return rows.order_by("id").values_list("id")


@prepared.rows
def saying(messages: Sequence[str]):
    return Event.objects.filter(message__in=messages).order_by("id").values_list("id")


@prepared.deletion
def forget(before: datetime):
    return Event.objects.filter(at__lt=before).values("pk")


@pytest.fixture(params=["direct", "behind a pooler"])
def either_way(request, db, monkeypatch):
    if request.param != "direct":
        monkeypatch.setattr(statement, "_prepared", {})
        monkeypatch.setattr(statement, "_is_direct", lambda session: False)


def event(hour, **fields):
    made = Event(at=at(hour), kind="test", **{"message": AWKWARD} | fields)
    prepared.insert([made])
    return made.pk


def test_instances_are_those_that_django_would_make(either_way, clock, owner, pool):
    pk = ask(owner, 2, at(10), at(12), purpose=AWKWARD, tolerations=["a=b"]).pk
    expected, (found,) = Reservation.objects.get(pk=pk), with_pool(pk)
    assert model_to_dict(found) == model_to_dict(expected)
    assert (found.start.tzinfo, found.lends_idle) == (expected.start.tzinfo, True)
    assert model_to_dict(found.pool.site) == model_to_dict(pool.site)
    assert found.series is None


def test_each_call_has_its_own_arguments_and_text_stays_text(either_way):
    early, late, other, noted = event(9), event(11), event(11, message="other"), event(11, note=AWKWARD)
    every = [early, late, other, noted]
    assert said(every, AWKWARD, at(9)) == [(early,), (late,)]
    assert said(every, AWKWARD, at(10)) == [(late,)]
    assert said([early, other], "other", at(9)) == [(other,)]
    assert said([], AWKWARD, at(9)) == saying([]) == saying(["{other}", "other,", "NULL"]) == []
    assert saying([AWKWARD, "none"]) == [(early,), (late,), (noted,)]


def test_an_id_too_large_for_the_database_finds_nothing(either_way):
    pk = event(9)
    assert with_pool(10**30) == []
    assert said([10**30, pk], AWKWARD, at(9)) == [(pk,)]


def test_a_deletion_takes_only_what_it_names(either_way):
    event(9)
    kept = event(11)
    forget(at(10))
    assert list(Event.objects.values_list("pk", flat=True)) == [kept]


def test_saving_writes_every_field_of_that_row_alone(either_way, clock, owner, pool):
    changed, other = ask(owner, 2, at(10), at(12)), ask(owner, 2, at(10), at(12))
    changed.purpose, changed.sketch, changed.closed_at = AWKWARD, [[1, 2**62]], at(9)
    prepared.save(changed)
    assert [model_to_dict(each) for each in Reservation.objects.order_by("id")] == [
        model_to_dict(changed),
        model_to_dict(other),
    ]
    changed.pk = other.pk + 1
    with pytest.raises(ObjectDoesNotExist):
        prepared.save(changed)


def test_a_statement_outlives_the_failed_transaction_that_first_used_it(either_way):
    Group.objects.create(name="taken")
    with pytest.raises(IntegrityError), transaction.atomic():
        prepared.insert([Group(name="taken", key="taken")])
    prepared.insert([made := Group(name="free", key="free")])
    assert Group.objects.get(pk=made.pk).name == "free"


def test_postgresql_keeps_the_plan_unless_a_pooler_is_in_between(either_way, request):
    with connection.execute_wrapper(lambda run, sql, *rest: (sent.append(sql), run(sql, *rest))[1]):
        sent = []
        with_pool(1)
    is_kept = connection.vendor == "postgresql" and request.node.callspec.params["either_way"] == "direct"
    assert [sql.split()[0] for sql in sent] == ["EXECUTE" if is_kept else "SELECT"]
