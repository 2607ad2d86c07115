import csv
import re

import pytest

from scheduling.models import Task
from scheduling.services import tick
from tests.support import build
from tests.support.booking import book
from tests.support.build import at
from tests.support.carbon import finish_at_eleven, waiting_for_ten
from tests.support.output import prints
from tests.support.queueing import submit
from tide.client import NotFound


def facts(done):
    return dict(re.findall(r"^(\S.*?)  +(.*)$", done.out, re.MULTILINE))


def test_show_and_list_say_why_a_task_waits_and_until_when(tidectl, owner, stranger, clock):
    build.pool("lab", nodes=[8], backend="local")
    submit(owner, gpus=8)
    submit(owner, "next", command="echo secret", retries=2)
    tick.tick()
    shown = facts(tidectl(owner, "show"))
    assert (shown["Task"][-6:], shown["Expected start"][:13]) == ("(next)", "2030-01-07 09")
    assert ("GPU" in shown["Why"], "retries 2" in shown["Options"]) == (True, True)
    assert shown["Expected start"] in tidectl(owner, "list").out
    outside = tidectl(stranger, f"show {shown['Task'].split()[0]}")
    assert (outside.status, "secret" in outside.out) == (0, False)


def test_show_says_what_a_task_used_and_prints_its_receipt(tidectl, connect, owner, clock):
    task = waiting_for_ten(owner)
    with pytest.raises(NotFound, match="has no receipt"):
        connect(owner).receipt_csv("patient")
    finish_at_eleven(task, clock)
    shown = facts(tidectl(owner, "show patient"))
    assert [shown[name] for name in ("Held", "Emitted", "Saved")] == [
        "1.00 GPU-hours",
        "40.0 g CO2e",
        "120.0 g CO2e",
    ]
    rows = csv.DictReader(tidectl(owner, "show patient --receipt").out.splitlines())
    assert [row["grams"] for row in rows if row["part"] == "ran"] == ["40", "40"]


def test_show_a_reservation(tidectl, owner, admin, pool, clock):
    booked = book(owner, admin, 2, at(9), at(11))
    assert f"show --reservation {booked.pk}" in tidectl(owner, f"show {booked.pk}").err
    shown = facts(tidectl(owner, f"show -r {booked.pk}"))
    assert (shown["Period"], shown["Machine"][-7:]) == ("2030-01-07 09:00 to 2030-01-07 11:00", "GPU 0,1")


def test_logs_from_their_end_or_searched(tidectl, owner, clock):
    build.pool("lab", nodes=[8], backend="local")
    task = submit(owner)
    tick.tick()
    prints(task, "one\n\x1b[31mError\x1b[0m: two\nthree\n")
    assert tidectl(owner, "logs -n 1").out == "three\n"
    assert tidectl(owner, "logs --search error:")[:2] == (0, "2: Error: two\n")
    assert tidectl(owner, "logs --search four")[:2] == (1, "")


def test_show_gives_both_estimates_and_how_good_they_have_been(tidectl, owner, clock):
    build.pool("lab", nodes=[8], backend="local")
    done, waiting = submit(owner), submit(owner)
    Task.objects.filter(pk=done.pk).update(state="finished", started_at=at(11), first_likely_start=at(10))
    Task.objects.filter(pk=waiting.pk).update(likely_start=at(12), estimated_start=at(19))
    shown = facts(tidectl(owner, "show"))
    assert (shown["Expected start"][11:16], shown["Start by limits"][11:16]) == ("12:00", "19:00")
    assert shown["Accuracy"].startswith("100% of the last 1 wait ")
