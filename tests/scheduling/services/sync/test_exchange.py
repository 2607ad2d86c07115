"""Tasks on agents' nodes, through outages and faults."""

from base64 import b64encode
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduling.core import consistency
from scheduling.engine.queue import DEFAULT_POLICY
from scheduling.errors import Invalid
from scheduling.models import ExternalWorkload, Replica, StopCause, TaskState
from scheduling.models.share import ShareSample
from scheduling.services import nodes, reservations, tick
from scheduling.services.nodes import agents, reporters
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.sync import logins
from scheduling.services.tasks import logs, stops
from tests.support import build
from tests.support.agents import bearer, inventory, join, reading
from tests.support.attempts import sync_all
from tests.support.queueing import submit

pytestmark = pytest.mark.django_db
MINUTE = timedelta(minutes=1)


@pytest.fixture
def admin():
    return build.user("root-admin", admin=True)


@pytest.fixture
def ada(clock, admin):
    user = build.user("ada")
    build.project("vision", user)
    logins.assign(admin, "ada", user, runs_tasks=True)
    return user


@pytest.fixture
def ws1(clock):
    return join()


def schedule(*tasks):
    tick.tick()
    sync_all()
    for task in tasks:
        task.refresh_from_db()


def placed(user, **fields):
    schedule(task := submit(user, **fields))
    assert task.state == TaskState.STARTING, task.reason
    return task


def running(agent, user, **fields):
    task = placed(user, **fields)
    (replica,) = agent.desired()
    agent.exchange(replicas={replica["key"]: {"state": "running", "started_at": now()}})
    return task, replica["key"]


def now():
    return timezone.now().timestamp()


def gone(exit_code, ended_at, **more):
    interrupted = None if exit_code is None else False
    said = {"state": "gone", "exit_code": exit_code, "interrupted": interrupted, "started_at": 1}
    return said | {"ended_at": ended_at} | more


def piece(offset, data):
    return {"offset": offset, "data": b64encode(data).decode()}


def held_s(task):
    return sum((each.end - each.start).total_seconds() for each in task.allocations.all())


def test_a_launch_names_its_gpus_and_is_repeated_until_it_is_seen(ada, ws1):
    placed(ada, gpus=2)
    (first,), (again,) = ws1.desired(), ws1.desired()
    assert first == again
    assert first["launch"]["environment"]["CUDA_VISIBLE_DEVICES"] == "GPU-ws1-0,GPU-ws1-1"
    (seen,) = ws1.desired(replicas={first["key"]: {"state": "running"}})
    assert "launch" not in seen


@pytest.mark.parametrize(
    ("addresses", "expected"),
    [(["192.0.2.1", "192.0.2.2"], ["192.0.2.1"] * 2), (["127.0.0.1", "192.0.2.2"], ["127.0.0.1", "ws1"])],
)
def test_replicas_are_told_where_rank_0_is(ada, addresses, expected):
    machines = [join(name=f"ws{n}", address=address) for n, address in enumerate(addresses, 1)]
    placed(ada, gpus=2, replicas=2)
    first, second = (each.desired()[0]["launch"]["environment"] for each in machines)
    assert [first["MASTER_ADDR"], second["MASTER_ADDR"]] == expected
    assert first["MASTER_PORT"] == second["MASTER_PORT"]


def test_a_node_cannot_add_arguments_to_another_nodes_command_by_its_address(ada):
    machines = [join(name=f"ws{n}", address="-x /tmp/*.py") for n in (1, 2)]
    placed(ada, gpus=2, replicas=2)
    assert machines[1].desired()[0]["launch"]["environment"]["MASTER_ADDR"] == "_x__tmp__.py"


def test_a_node_cannot_speak_for_another(ada, ws1):
    task, key = running(ws1, ada)
    other = join(name="ws2")
    lies = {"replicas": {key: gone(1, now())}, "logs": {key: piece(0, b"forged")}}
    reply = other.exchange(**lies, inventory=inventory("ws1", address="192.0.2.9"))
    assert (reply["attempts"], reply["log_offsets"], reply["node"]["name"]) == ([], {}, "ws2")
    task.refresh_from_db()
    assert (task.state, logs.read(ada, task).data) == (TaskState.RUNNING, b"")


def test_a_log_is_stored_once_and_the_task_ends_when_it_is_whole(ada, ws1):
    task, key = running(ws1, ada)
    ending = {key: gone(0, now(), log_bytes=6)}
    for sent in (piece(0, b"one"), piece(0, b"one"), piece(4, b"??")):
        assert ws1.exchange(replicas=ending, logs={key: sent})["log_offsets"] == {key: 3}
    assert not logs.read(ada, task).is_complete
    assert ws1.desired(replicas=ending, logs={key: piece(3, b"two")}) == []
    task.refresh_from_db()
    assert (task.state, logs.read(ada, task).data) == (TaskState.FINISHED, b"onetwo")


def test_a_launch_that_an_outage_delays_is_charged_from_when_it_began(ada, ws1, clock):
    task = placed(ada, limit_s=3600)
    clock.shift(20)
    key, began = ws1.desired()[0]["key"], timezone.now()
    clock.shift(10 * MINUTE)
    tick.tick()  # it samples the shares
    ending = {key: gone(0, now(), started_at=began.timestamp())}
    for _ in range(2):
        assert ws1.desired(replicas=ending) == []
    task.refresh_from_db()
    assert (task.started_at, task.attempts.get().started_at, held_s(task)) == (began, began, 600)
    sample = ShareSample.objects.filter(group=task.group).latest("at")
    assert sample.recent_gpus == pytest.approx(DEFAULT_POLICY.decayed(0, 600, task.gpus))


@pytest.mark.parametrize("has_been_seen", [True, False])
def test_an_outage_past_the_limit_changes_neither_the_result_nor_the_charge(ada, ws1, clock, has_been_seen):
    task = placed(ada)
    key, ended_at = ws1.desired()[0]["key"], now() + 90
    if has_been_seen:
        ws1.exchange(replicas={key: {"state": "running"}})
    for _ in range(18):  # past the timeout for slow starts
        clock.shift(0.9 * MINUTE)
        sync_all()
    clock.shift(60 * MINUTE)
    schedule(task)
    ws1.exchange()  # a restarted agent's first call says nothing of its replicas
    schedule(task)
    ws1.exchange(replicas={key: gone(0, ended_at)})
    task.refresh_from_db()
    assert (task.state, task.attempts.count()) == (TaskState.FINISHED, 1)
    assert held_s(task) == pytest.approx(90, abs=1)


@pytest.mark.parametrize("down_for", [2 * MINUTE, 120 * MINUTE])
def test_a_rebooted_nodes_task_is_lost_and_retried(ada, ws1, clock, down_for):
    task, key = running(ws1, ada, retries=1)
    last_sign = now() + 30
    clock.shift(down_for)
    schedule()
    ws1.exchange(replicas={key: gone(None, last_sign)})
    assert held_s(task) == pytest.approx(30, abs=1)
    schedule(task)
    assert [each.stop_cause for each in task.attempts.all()] == [StopCause.LOST, ""]


def test_a_silent_node_gets_no_work_until_it_is_back(ada, ws1, clock):
    clock.shift(MINUTE)
    schedule(task := submit(ada))
    assert task.state == TaskState.PENDING
    assert "ws1 gets no new work, because its agent is silent." in task.reason
    ws1.exchange()
    schedule(task)
    assert task.state == TaskState.STARTING


def test_a_reservations_task_waits_for_its_silent_node_too(admin, ada, ws1, clock):
    period = {"start": timezone.now(), "end": timezone.now() + 120 * MINUTE}
    booking = reservations.request(
        ada, reservations.ReservationSpec(project="vision", pool="lab", gpus=2, **period)
    )
    reservations.act(admin, booking.pk, reservations.Action.APPROVE, "")
    clock.shift(MINUTE)
    schedule(task := submit(ada, reservation=booking.pk))
    assert (task.state, "its agent is silent" in task.reason) == (TaskState.PENDING, True)


@pytest.mark.parametrize(
    ("code", "words"), [("nvidia_smi_hung", "nvidia-smi"), ("disk_full", "disk is full")]
)
def test_a_node_with_a_fault_gets_no_work(ada, ws1, code, words):
    ws1.exchange(faults=[{"code": code, "detail": "Oh dear."}])
    schedule(task := submit(ada))
    assert (task.state, words in task.reason) == (TaskState.PENDING, True)


def test_a_task_that_a_silent_node_never_asked_for_goes_elsewhere_uncharged(ada, ws1, clock):
    task = placed(ada)
    clock.shift(MINUTE)
    other = join(name="ws2")
    schedule()
    assert held_s(task) == 0
    schedule()
    assert (ws1.desired(), len(other.desired())) == ([], 1)
    assert consistency.ledger_faults() == []


def test_a_launch_whose_reply_was_lost_is_withdrawn_only_on_the_agents_word(ada, ws1, clock):
    task = placed(ada)
    ws1.desired()
    clock.shift(10 * MINUTE)
    schedule(task)
    assert task.state == TaskState.STARTING
    (late,) = ws1.desired()
    assert ("launch" in late, late["state"]) == (False, "starting")
    ws1.exchange(replicas={late["key"]: {"state": "gone"}})
    task.refresh_from_db()
    assert (task.state, held_s(task)) == (TaskState.PENDING, 0)


def test_a_task_stopped_before_its_launch_ends(ada, ws1):
    task = placed(ada)
    stops.stop(ada, task)
    (attempt,) = ws1.exchange()["attempts"]
    assert attempt["stop"]
    ws1.exchange(replicas={attempt["replicas"][0]["key"]: {"state": "gone"}})
    task.refresh_from_db()
    assert task.state == TaskState.STOPPED


@pytest.mark.parametrize("give_up", [agents.revoke, nodes.retire])
def test_the_task_of_a_node_that_was_given_up_ends_at_its_deadline(admin, ada, ws1, clock, give_up):
    running(ws1, ada)
    give_up(admin, ws1.node, **({"handling": nodes.Handling.FORCE} if give_up is nodes.retire else {}))
    schedule()
    assert Replica.objects.get().state == "running"
    clock.shift(62 * MINUTE)
    schedule()
    assert Replica.objects.get().state == "gone"


def test_a_tasks_own_process_is_not_outside_work(ada, ws1):
    _, key = running(ws1, ada)
    uses = [(0, {"pid": 7, "account": "ada", "replica": key}), (1, {"pid": 8, "account": "eve"})]
    ws1.exchange(reading=reading(uses=uses))
    assert list(ExternalWorkload.objects.values_list("login", flat=True)) == ["eve"]


def test_a_faulty_or_missing_gpu_is_taken_out_of_service(ada):
    agent = join(gpus=3)
    said = reading(gpus=2)
    said["xml"] = said["xml"].replace("0 %", "GPU requires reset", 1)
    agent.exchange(reading=said)
    assert list(agent.node.gpus.values_list("in_service", flat=True)) == [False, True, False]
    placed(ada)
    assert agent.desired()[0]["launch"]["environment"]["CUDA_VISIBLE_DEVICES"] == "GPU-ws1-1"


def test_a_manual_pool_keeps_its_bookings_and_reporters_when_agents_come(admin, ada):
    pool = build.pool("lab", nodes=[2, 2], auto_approve_gpus=8, auto_approve_hours=8)
    start = timezone.now() + 120 * MINUTE
    spec = reservations.ReservationSpec(
        project="vision", pool="lab", gpus=2, start=start, end=start + MINUTE * 60
    )
    booking = reservations.request(ada, spec)
    held, cron = list(booking.allocations.values()), bearer(reporters.issue(admin, "cron", pool)[1])
    join(name="lab-2")
    assert held
    assert list(booking.allocations.values()) == held

    placed(ada, gpus=2)
    assert Replica.objects.get().allocation.node.name == "lab-2"
    schedule(second := submit(ada, gpus=2))
    assert "lab-1 has no agent" in second.reason

    for name in ("lab-1", "lab-2"):
        report = reading(name, uses=[(0, {"pid": 7})])["xml"] + "\n7 ada"
        assert (
            cron.post(f"/api/v1/usage/report?node={name}", report, content_type="text/plain").status_code
            == 204
        )
    # A reporter cannot tell a task from outside work, so the agent's readings are used where there is one.
    assert [each.node.name for each in ExternalWorkload.objects.all()] == ["lab-1"]


def test_a_shell_goes_only_to_an_agent_that_can_open_it(ada, client):
    old = join(name="old", attach_program="")
    with pytest.raises(Invalid, match="The agent of old is too old to open a shell"):
        submit(ada, kind="shell", command="")
    join(name="new", gpus=1)
    first, second = (submit(ada, kind="shell", command="") for _ in range(2))
    batch = submit(ada)
    plan_queue()
    placed = [
        each.allocations.values_list("node__name", flat=True).first() for each in (first, second, batch)
    ]
    assert placed == ["new", None, "old"]
    client.force_login(ada)
    for page in (old.node, old.node.pool):
        assert client.get(page.get_absolute_url()).text.count("no shells until it is upgraded") == 1
    old.exchange(inventory=inventory("old"))
    plan_queue()
    assert second.allocations.get().node == old.node
