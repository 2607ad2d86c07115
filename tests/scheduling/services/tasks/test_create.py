import pytest

from hardware.models import Node, Pool
from scheduling.errors import Conflict, Forbidden, Invalid
from scheduling.models import Group, PoolAccess, Project, Task, UserProfile
from scheduling.services import tasks
from scheduling.services.queue.cycle import plan_queue
from tests.support import build
from tests.support.build import at
from tests.support.queueing import end, spec, started, submit


@pytest.fixture(autouse=True)
def lab(db, clock):
    return build.pool("lab", nodes=[8], backend="local")


def test_a_task_is_stored_with_its_roles_and_pools_in_order(owner):
    build.pool("annex", nodes=[4], backend="local")
    roles = [
        tasks.RoleSpec(name="server", command="serve\r\n", gpus=0),
        tasks.RoleSpec(name="worker", command="work", replicas=2, gpus=2),
    ]
    task = submit(owner, " 训练-1 ", roles=roles, pools=["lab", "annex", "lab"])
    assert (task.name, task.gpus, task.pool_id, task.state) == ("训练-1", 4, "lab", "pending")
    assert list(task.roles.values_list("command", "cpus")) == [("serve\n", 1), ("work", 0)]
    assert task.pools.count() == 2
    assert task.events.get().kind == "task.submitted"


def test_names_are_made_up_when_missing_and_are_not_shared_in_a_project(owner):
    assert submit(owner).name != submit(owner).name
    submit(owner, "train")
    with pytest.raises(Conflict, match="already a task called train"):
        submit(owner, "ｔｒａｉｎ")
    assert submit(owner, "train", project="fresh").project == Project.named("fresh")


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"gpus": 9}, "roles", "needs 9 GPUs on one node, and the largest that suits in lab has 8"),
        ({"gpus": 8, "replicas": 2}, "roles", "16 GPUs at once"),
        ({"cpus": 65}, "roles", "65 CPUs"),
        ({"gpu_model": "H100"}, "roles", "No node in lab has H100 GPUs"),
        ({"gpu_memory_gib": 81}, "roles", "at least 81 GiB"),
        ({"node_labels": {"disk": "ssd"}}, "roles", "disk=ssd"),
        ({"name": "../up"}, "name", "letters, digits"),
        ({"name": "\N{LATIN SMALL LIGATURE FFI}" * 40}, "name", "at most 100"),
        ({"environment": {"MASTER_PORT": "1234"}}, "environment", "set by the scheduler"),
        ({"command": " "}, "roles", "command is empty"),
        ({"command": "a\0b"}, "roles", "NUL"),
        ({"replicas": 10**30}, "roles", "from 1 to 4,096"),
        ({"roles": []}, "roles", "from 1 to 16"),
        ({"hours": 0}, "limit_s", "from 1 to"),
        ({"grace_s": 3600}, "grace_s", "shorter"),
        ({"priority": "top"}, "priority", "one of urgent"),
        ({"pools": []}, "pools", "Name a pool"),
        ({"pools": ["nowhere"]}, "pools", "no pool 'nowhere'. The open pools are"),
        ({"tolerations": ["a:Never"]}, "tolerations", "effect 'Never'"),
        ({"environment": {"CUDA_VISIBLE_DEVICES": "0"}}, "environment", "set by the scheduler"),
        ({"environment": {"A=B": "0"}}, "environment", "not a variable's name"),
        ({"energy_kwh": float("nan")}, "energy_kwh", "from 0 to"),
        ({"deadline": at(7)}, "deadline", "passed"),
        ({"reservation": 99}, "reservation", "no reservation 99"),
    ],
)
def test_bad_input_is_refused_at_its_field_and_leaves_nothing(owner, fields, field, words):
    with pytest.raises(Invalid) as refusal:
        submit(owner, **fields)
    assert words in refusal.value.fields[field][0]
    assert not Task.objects.exists()


def test_a_task_that_fits_only_the_last_node_of_a_large_pool_is_accepted(owner):
    build.pool("large", nodes=[1] * 40 + [8], backend="local")
    assert submit(owner, gpus=8, pools=["large"]).state == "pending"


def test_a_node_that_is_out_of_service_or_tainted_is_worth_waiting_for(owner):
    Node.objects.update(state=Node.State.OUT_OF_SERVICE, taints=["burn-in:NoSchedule"])
    assert submit(owner).state == "pending"


def test_a_manual_pool_says_that_it_runs_no_tasks(owner, pool):
    with pytest.raises(Invalid, match="main runs no tasks"):
        submit(owner, pools=["lab", "main"])


def test_a_kubernetes_pool_wants_an_image_and_no_trust(teammate):
    build.pool("cluster", nodes=[8], backend="kubernetes")
    with pytest.raises(Invalid, match="name an image"):
        submit(teammate, pools=["cluster"])
    assert submit(teammate, pools=["cluster"], image="busybox").image == "busybox"


def test_a_local_pool_is_for_admins_and_the_trusted(teammate, admin):
    with pytest.raises(Forbidden, match="trusted"):
        submit(teammate)
    assert submit(admin).owner == admin


def test_urgent_is_for_those_whom_an_admin_chose(owner):
    with pytest.raises(Forbidden, match="urgent"):
        submit(owner, priority="urgent")
    UserProfile.objects.update(may_use_urgent=True)
    assert submit(owner, priority="urgent").priority == "urgent"


def test_another_project_or_a_limited_pool_is_forbidden(owner, lab):
    build.project("speech")
    with pytest.raises(Forbidden, match="not a member of speech"):
        submit(owner, project="speech")
    PoolAccess.objects.create(pool=lab, group=build.group("physics"))
    with pytest.raises(Forbidden, match="limited to physics"):
        submit(owner)


def test_the_pools_longest_task_bounds_the_limit_and_its_default(owner):
    Pool.objects.update(longest_task_hours=2)
    with pytest.raises(Invalid, match="at most 2 h"):
        submit(owner, hours=3)
    assert submit(owner, limit_s=None).limit_s == 7200


def test_a_task_larger_than_its_groups_quota_is_refused(owner):
    Group.objects.update(gpu_quota=2)
    with pytest.raises(Invalid, match="default may hold at most 2 GPUs at once"):
        submit(owner, gpus=3)


def test_a_draft_saves_nothing(owner):
    assert tasks.draft(owner, spec(project="fresh", gpus=2)).task.gpus == 2
    assert not Task.objects.exists()
    assert not Project.named("fresh")


def test_a_stopped_task_never_starts_and_only_insiders_stop_it(owner, teammate, stranger):
    task = submit(owner)
    with pytest.raises(Forbidden):
        tasks.stop(stranger, task)
    tasks.stop(teammate, task)
    tasks.stop(teammate, task)
    plan_queue()
    assert (task.state, started(), task.events.count()) == ("stopped", set(), 2)


def test_a_finished_task_cannot_be_stopped(owner):
    task = submit(owner)
    plan_queue()
    end(task)
    with pytest.raises(Conflict, match="already finished"):
        tasks.stop(owner, task)


def test_a_group_that_has_spent_its_budget_queues_no_more(owner):
    Group.objects.update(monthly_gpu_hours=1)
    submit(owner, limit_s=3600)
    plan_queue()
    with pytest.raises(Conflict, match="all 1 GPU-hours of its budget for January 2030"):
        submit(owner)
