import pytest

from hardware.importers.reporter import read_report
from hardware.models import Pool
from scheduling.errors import Conflict
from scheduling.models import GpuReading, NodeReport, Notice
from scheduling.services import nodes, tick
from scheduling.services.sync import logins
from scheduling.services.sync.usage import owners, receiving
from tests.support.booking import book
from tests.support.build import at
from tests.support.readings import gpu, report, xml


def flags():
    return {each.index: each.flag for each in GpuReading.objects.all() if each.flag}


def told(kind):
    return sorted(Notice.objects.filter(event__kind=f"usage.{kind}").values_list("user__username", flat=True))


def test_each_flag_is_raised_and_clears(node, booked, stranger):
    report(node, {1: "stranger", 5: "owner"})
    assert flags() == {0: "idle", 1: "intruder", 5: "unbooked"}
    report(node, {0: "owner", 1: "owner"})
    assert flags() == {}


def test_a_teammate_a_container_and_a_mapped_login_are_not_someone_else(node, booked, teammate, admin, owner):
    report(node, {0: "teammate", 1: "root"})
    assert flags() == {}
    report(node, {0: "teammate", 1: "u4711"})
    assert (flags(), owners.unknown_logins()) == ({1: "intruder"}, ["u4711"])
    logins.assign(admin, "u4711", owner)
    report(node, {0: "teammate", 1: "u4711"})
    assert (flags(), owners.unknown_logins()) == ({}, [])


def test_each_flag_is_told_once_to_those_it_concerns(booked, reports, stranger, approver):
    reports(0, 90, {1: "stranger", 5: "stranger", 6: "stranger"})
    assert told("intruder") == ["approver", "owner", "stranger"]
    assert told("unbooked") == ["approver", "stranger"]
    assert told("idle") == ["owner"]
    assert (NodeReport.objects.count(), GpuReading.objects.count()) == (1, 8)


def test_a_quick_test_is_not_told_and_a_loop_of_jobs_is_told_once(reports, admin):
    reports(0, 0, {5: "visitor"})
    reports(10, 10)
    assert told("unbooked") == []
    for minute in (20, 50, 80):
        reports(minute, minute + 10, {5: "visitor"})
        reports(minute + 20, minute + 20)
    assert told("unbooked") == ["admin"]
    reports(24 * 60, 24 * 60 + 10, {5: "visitor"})
    assert told("unbooked") == ["admin", "admin"]


def test_idleness_is_not_counted_across_a_silence(booked, reports):
    reports(0, 30)
    reports(60, 110)
    assert told("idle") == []
    assert GpuReading.objects.get(index=0).flag_since == at(9)


def test_each_holder_of_an_idle_shared_gpu_is_told_after_its_own_hour(reports, owner, admin):
    Pool.objects.update(gpu_sharing=True)
    for minute in (0, 0, 30):
        book(owner, admin, 0.25, at(8, minute), at(12))
    reports(0, 80, then=tick.tick)
    assert len(told("idle")) == 2
    reports(90, 90)
    assert len(told("idle")) == 3


def test_a_gpu_that_hides_its_utilisation_is_not_idle(node, booked):
    report(node, percent="N/A")
    booked.refresh_from_db()
    assert (flags(), booked.last_seen_at) == ({}, None)


def test_work_during_maintenance_is_not_flagged(node, admin):
    nodes.schedule_maintenance(admin, node, at(8), at(9), "Burn-in")
    report(node, {0: "admin"})
    assert flags() == {}


def test_a_gpu_that_fell_off_the_bus_does_not_shift_the_others(node):
    without_first = read_report(xml(*(gpu(bus, 7 if bus == 3 else None) for bus in range(1, 8))).encode())
    with pytest.raises(Conflict, match="7 GPUs and main-1 has 8"):
        receiving.receive(node, without_first)
    for index in range(8):
        node.gpus.filter(index=index).update(uuid=f"GPU-{index}")
    receiving.receive(node, without_first)
    assert (flags(), GpuReading.objects.first().index) == ({3: "unbooked"}, 1)
