"""What `tidectl run` sends to a pool that runs tasks as their owner."""

import os

import pytest

from scheduling.models import CapturedEnvironment, Task
from scheduling.services.sync import logins
from tests.support import build
from tests.support.accounts import workstations
from tide.client import Pool, TideError, surroundings
from tide.client.cli import main


@pytest.fixture(autouse=True)
def project_folder(monkeypatch, tmp_path):
    """A shell on lab-1, whose agent is not answering, in a folder that was reached through a link."""
    (tmp_path / "real").mkdir()
    (folder := tmp_path / "project").symlink_to("real")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PWD", str(folder))
    monkeypatch.setenv("TIDE_AGENT_DIR", str(tmp_path))
    monkeypatch.setattr("socket.gethostname", lambda: "lab-1")
    return folder


@pytest.fixture
def program(capsys):
    """In this process, whose host name is patched."""
    return lambda words: (main(words), *capsys.readouterr())


@pytest.fixture
def lab(live_server, admin, owner):
    logins.assign(admin, "olive", owner, runs_tasks=True)
    return workstations(2, 2)


def test_run_sends_the_folder_and_environment_and_says_where_it_stays(
    tidectl, lab, owner, project_folder, monkeypatch
):
    monkeypatch.setenv("CONDA_PREFIX", "/opt/vision")
    monkeypatch.setenv("ODD", os.fsdecode(b"\xff"))
    done = tidectl(owner, "run --gpus 2 --for 8h -- python train.py")
    assert (
        f"It runs as olive in {project_folder}, and stays on lab-1, since folders are not shared." in done.out
    )
    assert done.err == "Warning: The variable 'ODD' is not UTF-8, so the task will not have it.\n"
    assert CapturedEnvironment.objects.get().variables["CONDA_PREFIX"] == "/opt/vision"


def test_the_options_override(tidectl, lab, owner, project_folder):
    assert tidectl(owner, "run --pool LAB --chdir src --clean-env --any-node -- true").status == 0
    assert Task.objects.values_list("directory", "node", "was_captured").get() == (
        f"{project_folder}/src",
        None,
        False,
    )


def test_other_pools_and_the_python_client_send_nothing_unasked(
    tidectl, connect, lab, admin, owner, project_folder
):
    build.pool("host", nodes=[1], backend="local")
    assert tidectl(admin, "run --pool host -- true").err == ""
    client = connect(owner)
    client.submit("true", pools="lab")
    client.submit("true", pools="lab", **client.surroundings())
    sent = Task.objects.order_by("id").values_list("directory", "was_captured")
    assert list(sent) == [("", False), ("", False), (str(project_folder), True)]


def test_link_needs_an_agent(tidectl, lab, owner):
    assert "No agent answers on this machine" in tidectl(owner, "link").err


def test_the_token_never_leaves_under_any_name(monkeypatch):
    for name, value in {"TIDE_TOKEN": "other", "HEADER": "Bearer t0ken", "KEPT": "1"}.items():
        monkeypatch.setenv(name, value)
    assert surroundings.variables("t0ken", print).keys() & {"TIDE_TOKEN", "HEADER", "KEPT"} == {"KEPT"}


def test_a_huge_environment_and_a_deleted_folder_are_named(monkeypatch, project_folder):
    monkeypatch.setenv("HUGE", "x" * 10**6)
    with pytest.raises(TideError, match="Unset HUGE"):
        surroundings.variables("t0ken", print)
    project_folder.resolve().rmdir()
    with pytest.raises(TideError, match="has been deleted"):
        surroundings.folder()
    assert surroundings.folder("~/project") == "~/project"


@pytest.mark.parametrize(("backend", "runs_tasks"), [("manual", False), ("local", True)])
def test_an_older_servers_pools_are_understood(backend, runs_tasks):
    pool = Pool.read({"id": "a", "name": "a", "site": "b", "status": "active", "backend": backend})
    assert (pool.runs_tasks, pool.runs_as_user) == (runs_tasks, False)


def test_the_memory_caps_of_a_share_do_not_follow_a_task_out_of_it(monkeypatch):
    caps = {
        "PYTORCH_ALLOC_CONF": "expandable_segments:True,per_process_memory_fraction:0.2375",
        "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.2375",
        "CUPY_GPU_MEMORY_LIMIT": "23.75%",
    }
    for name, value in caps.items():
        monkeypatch.setenv(name, value)
    assert caps.items() <= surroundings.variables("t0ken", print).items()
    monkeypatch.setenv("TIDE_GPU_SHARE", "0.25")
    kept = {name: value for name, value in surroundings.variables("t0ken", print).items() if name in caps}
    assert kept == {"PYTORCH_ALLOC_CONF": "expandable_segments:True"}
