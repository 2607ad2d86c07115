import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal

import pytest

from hardware.models import Gpu
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Allocation, Group, Price, UsageSummary
from scheduling.services import nodes
from scheduling.services.admin import prices
from scheduling.services.reports import statements, summary, usage
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.history import booked, ran

pytestmark = pytest.mark.usefixtures("clock", "owner")
TODAY = at(0).date()


@pytest.fixture
def speech(stranger):
    return build.project("speech", stranger, in_group="audio")


@pytest.fixture
def charge(admin, pool):
    def set_price(rate, start=TODAY, model="", currency="EUR"):
        return prices.set_price(admin, pool, model, start, Decimal(rate), currency)

    return set_price


@pytest.fixture
def lines(admin):
    def read(group="default", month="2030-01"):
        found = statements.statement(admin, Group.named(group), month)
        return [(line.use, str(line.gpu_hours), str(line.cost)) for line in found.lines]

    return read


def test_a_statement_equals_a_sum_of_the_ledgers_rows_across_a_change_of_price(
    admin, pool, project, speech, charge, clock, settings
):
    settings.TIME_ZONE = "Asia/Kolkata"
    clock.move_to(datetime(2029, 12, 20, tzinfo=UTC))
    charge("1.2345", date(2029, 12, 1))
    charge("0.7", date(2030, 1, 15))
    rng, moment = random.Random(21), datetime(2029, 12, 28, tzinfo=UTC)
    while moment < datetime(2030, 2, 3, tzinfo=UTC):
        start, moment = moment, moment + timedelta(seconds=rng.uniform(600, 3 * 86_400))
        one, other = rng.sample([project, speech], 2)
        hold = booked(one, pool, rng.randint(2, 8), start, moment)
        ran(one, pool, 1, start, start + (moment - start) / 3, inside=hold)
        ran(other, pool, 1, start + (moment - start) / 2, moment, borrowing=hold)
        part = ran(other, pool, 1, start, moment)
        Allocation.objects.filter(pk=part.pk).update(gpus=rng.choice([0.25, 0.01, 1]))
    clock.move_to(datetime(2030, 1, 20, tzinfo=UTC))
    summary.refresh()
    clock.move_to(datetime(2030, 2, 10, tzinfo=UTC))

    first, change, last = (
        datetime.fromisoformat(f"2030-{day}T00:00+05:30") for day in ("01-01", "01-15", "02-01")
    )
    gpu_seconds = Counter()
    for row in Allocation.objects.all():
        for rate, since, until in (("1.2345", first, change), ("0.7", change, last)):
            length = max(min(row.end, until) - max(row.start, since), timedelta())
            amount = Decimal(str(float(row.gpus))) * (length // timedelta(microseconds=1)) / 10**6
            if row.reservation:
                gpu_seconds[row.reservation.group, "reserved", rate] += amount
            elif not row.task.reservation:
                gpu_seconds[row.task.group, "tasks", rate] += amount
                if row.parent:
                    gpu_seconds[row.parent.reservation.group, "lent", rate] -= amount
    owed = Counter()
    for (group, _, rate), amount in gpu_seconds.items():
        owed[group] += (amount * Decimal(rate) / 3600).quantize(Decimal("0.01"), ROUND_HALF_UP)

    assert len(gpu_seconds) == 12
    assert {group: statements.statement(admin, group, "2030-01").total for group in owed} == dict(owed)
    for by in usage.By:
        report = usage.report(by, first="2030-01", last="2030-01", viewer=admin)
        assert sum(row.cost for row in report.rows) == report.cost == sum(owed.values())


def test_each_moment_of_a_gpu_is_charged_once(pool, project, speech, charge, lines, clock):
    charge("2")
    hold = booked(project, pool, 4, at(9), at(14))
    ran(project, pool, 2, at(9), at(10), inside=hold)
    ran(speech, pool, 1, at(10), at(13), borrowing=hold)
    clock.move_to(at(15))
    assert lines() == [("reserved", "20.0000", "40.00"), ("lent", "-3.0000", "-6.00")]
    assert lines("audio") == [("tasks", "3.0000", "6.00")]


def test_a_mig_slice_costs_its_part_of_the_board(pool, project, charge, lines, clock):
    Gpu.objects.filter(index=0).update(model="NVIDIA A100 (MIG 1g.10gb)")
    charge("7", model="a100")
    Allocation.objects.filter(pk=ran(project, pool, 1, at(9), at(12)).pk).update(gpus=1 / 7)
    clock.move_to(at(15))
    assert lines() == [("tasks", "0.4286", "3.00")]
    with pytest.raises(Invalid, match="Name the board"):
        charge("1", model="A100 1g.10gb")


def test_each_gpu_of_a_mixed_node_has_the_price_that_names_it_best(pool, project, charge, lines, clock):
    Gpu.objects.filter(index=1).update(model="A10")
    Gpu.objects.filter(index=2).update(model="T4")
    for rate, model in (("1", "any"), ("10", "A10"), ("100", "A100")):
        charge(rate, model=model)
    ran(project, pool, 3, at(9), at(10))
    clock.move_to(at(15))
    assert [cost for *_, cost in lines()] == ["10.00", "100.00", "1.00"]


def test_no_later_price_changes_a_past_figure(pool, project, charge, lines, clock):
    ran(project, pool, 1, at(7), at(12))
    first = charge("1", TODAY - timedelta(days=30))
    clock.move_to(at(10))
    assert lines() == [("tasks", "2.0000", "2.00")]
    charge("50", first.start)
    charge("5", TODAY, "A100")
    with pytest.raises(Conflict, match="so it stays"):
        prices.remove_price(None, first)
    assert lines() == [("tasks", "2.0000", "2.00")]
    clock.move_to(at(15))
    assert lines() == [("tasks", "2.0000", "2.00"), ("tasks", "2.0000", "10.00")]


def test_replacing_a_nodes_gpus_changes_no_past_figure(admin, pool, project, charge, lines, clock):
    charge("1", model="A100")
    charge("3", model="H100")
    ran(project, pool, 2, at(9), at(10))
    clock.move_to(at(11))
    new = [{"index": 0, "vendor": "NVIDIA", "model": "H100", "memory_gib": 80, "uuid": ""}]
    nodes.edit_node(admin, pool.nodes.get(), {}, new)
    ran(project, pool, 1, at(12), at(13))
    clock.move_to(at(15))
    UsageSummary.objects.all().delete()
    assert lines() == [("tasks", "2.0000", "2.00"), ("tasks", "1.0000", "3.00")]


def test_a_mistake_can_be_undone_until_gpus_are_held_under_it(charge):
    charge("120", currency="usd")
    assert charge("1.2") == charge("1.20") == Price.objects.get()
    with pytest.raises(Invalid, match="one currency, which is EUR"):
        charge("1", model="A100", currency="USD")
    prices.remove_price(None, Price.objects.get())
    with pytest.raises(Invalid, match="needs a currency"):
        charge("1", currency="")


def test_those_who_booked_the_gpus_are_told_of_a_new_price(owner, admin, charge):
    book(owner, admin, 1, at(9, day=2), at(10, day=2))
    owner.notices.all().delete()
    charge("2", model="H100")
    charge("3", TODAY + timedelta(days=3))
    charge("1.5", TODAY + timedelta(days=1), "A100")
    assert [each.event.message[:41] for each in owner.notices.all()] == [
        "An hour of A100 in main costs 1.50 EUR fr"
    ]


def test_only_admins_and_a_groups_people_see_its_costs(owner, pool, project, speech, charge, clock):
    charge("1")
    ran(project, pool, 1, at(9), at(10))
    ran(speech, pool, 2, at(9), at(10))
    clock.move_to(at(15))
    report = usage.report(viewer=owner)
    assert ({row.name: row.cost for row in report.rows}, report.cost) == ({"default": 1, "audio": None}, None)
    assert statements.statement(owner, project.group).total == 1
    with pytest.raises(Forbidden):
        statements.statement(owner, speech.group)
