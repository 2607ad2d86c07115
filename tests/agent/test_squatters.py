"""A real account's process on a booked GPU, with the real server and agent."""

import contextlib
import os
import select
import signal
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import labs
from tests.support.servers import wait_for

END_GRACE = "UPDATE scheduling_order SET stop_at = answered_at WHERE outcome = 'done' AND stop_at IS NOT NULL"


@pytest.fixture
def lab(small_lab):
    pool = f"pools/{labs.POOL}"
    small_lab.call("admin", "PATCH", pool, {"enforcement": "stop", "stop_only_when_wanted": True})
    yield small_lab
    small_lab.call("admin", "PATCH", pool, {"enforcement": "watch"})
    for booking in small_lab.call("admin", "GET", "reservations?state=running")["results"]:
        small_lab.call("admin", "POST", f"reservations/{booking['id']}/end")


def read_now(machine):
    """An agent reads its GPUs when it starts. Nothing that it was told may be lost by that."""
    machine.kill()
    machine.start()


def test_a_squatter_is_warned_then_stopped_and_the_booking_starts(lab):
    with contextlib.ExitStack() as cleanup:
        (machine,), ben = lab.machines, lab.accounts["ben"]
        screen, terminal = os.openpty()
        os.fchown(terminal, ben.uid, -1)
        cleanup.callback(os.close, screen)
        cleanup.callback(os.close, terminal)
        squatter = cleanup.enter_context(ben.start("sleep", "600"))
        cleanup.callback(squatter.kill)

        def next_on_screen():
            wait_for(lambda: select.select([screen], [], [], 0)[0], "a warning")
            return os.read(screen, 4096).decode()

        def notices(who):
            return " ".join(each["message"] for each in lab.call(who, "GET", "notices")["results"])

        machine.use_gpus((0, squatter.pid, "C"))
        read_now(machine)
        assert "tidectl book --pool lab --gpus 1 --for 2h --node ws1" in next_on_screen()

        machine.kill()  # so that its next reading comes after the booking has begun
        now = datetime.now(UTC)
        period = {"start": now.isoformat(), "end": (now + timedelta(hours=1)).isoformat()}
        booking = lab.call(
            "ada", "POST", "reservations", {"project": "ada", "pool": "lab", "gpus": 1, **period}
        )
        lab.call("admin", "POST", f"reservations/{booking['id']}/approve")
        task = lab.call(
            "ada",
            "POST",
            "tasks",
            {"reservation": booking["id"], "roles": [{"command": "id -un", "gpus": 1}]},
        )["id"]
        lab.wait_for(
            lambda: lab.call("ada", "GET", f"reservations/{booking['id']}")["started_at"], "its start"
        )
        machine.start()
        assert "which ada has booked. After" in next_on_screen()
        lab.wait_for(lambda: lab.task(task)["reason_code"] == "blocked", "the task to wait for its GPU")
        lab.wait_for(
            lambda: "It is stopped after" in str(lab.call("ada", "GET", "unbooked-processes")), "the time"
        )
        assert squatter.poll() is None

        lab.sql(END_GRACE)
        read_now(machine)
        assert squatter.wait(60) == -signal.SIGTERM
        machine.use_gpus()
        assert lab.ended(task)["state"] == "finished"
        assert lab.log(task).strip() == lab.accounts["ada"].name
        stopped = f"Stopped process {squatter.pid} of {ben.name} on GPU 0 of ws1"
        assert stopped in next_on_screen()
        assert stopped in notices("ben")
        assert stopped in notices("ada")
        assert lab.call("ada", "GET", "reports/usage")["total"]["unbooked_gpu_hours"] > 0
