"""Where a task's files are, on its page and in the API, and that the line really copies them."""

import os
import shutil
import socket
import subprocess

import pytest
from django.utils.html import escape

from hardware.models import Pool
from scheduling.models import Pod, ProjectNamespace, Replica
from scheduling.services import tick
from scheduling.services.sync import logins
from tests.support import agents, build, kubernetes
from tests.support.api import api
from tests.support.clusters import connected, run_task
from tests.support.queueing import submit


@pytest.fixture
def results(client, owner, stranger, clock):
    def results(task):
        found = api(owner).get(f"/api/v1/tasks/{task.pk}").json()["results"]
        assert api(stranger).get(f"/api/v1/tasks/{task.pk}").json()["results"] == []
        for reader, sees in ((owner, True), (stranger, False)):
            client.force_login(reader)
            page = client.get(task.get_absolute_url()).text
            assert all((escape(place["copy"] or place["note"]) in page) == sees for place in found)
        return found

    return results


@pytest.fixture
def on_workstations(owner, admin, project, clock):
    machines = [agents.join(name=name) for name in ("ws1", "ws2")]
    logins.assign(admin, "ada", owner, runs_tasks=True)

    def launch(**options):
        task = submit(owner, **options)
        tick.tick()
        for agent in machines:
            agent.exchange()
        return task

    return launch


@pytest.mark.skipif(not shutil.which("rsync"), reason="rsync is not installed")
@pytest.mark.parametrize("name", ["project", "it's $(touch x) 训练"])
def test_the_line_copies_a_workstations_folder_whatever_its_name(on_workstations, results, tmp_path, name):
    (folder := tmp_path / "home" / name).mkdir(parents=True)
    (folder / "model.pt").write_text("weights")
    (place,) = results(task := on_workstations(directory=f"~/{name}", node="ws2"))
    assert (place["machine"], place["folder"]) == ("ws2", f"~/{name}")
    # As sshd does, this hands the command to a shell in the account's home.
    (ssh := tmp_path / "ssh").write_text(
        '#!/bin/sh\n[ "$2" = ada ] && shift 3 && cd home && exec sh -c "$*"\n'
    )
    ssh.chmod(0o755)
    subprocess.run(
        ["sh", "-c", place["copy"]], cwd=tmp_path, env=os.environ | {"RSYNC_RSH": str(ssh)}, check=True
    )
    assert (tmp_path / f"task-{task.pk}" / "model.pt").read_text() == "weights"


def test_each_machine_has_a_line_unless_they_share_folders_and_none_takes_a_whole_home(
    on_workstations, results
):
    task = on_workstations(replicas=2, gpus=2)
    lines = [place["copy"] for place in results(task)]
    assert sorted(line.partition(":")[2] for line in lines) == [f"FILE task-{task.pk}-ws{n}/" for n in (1, 2)]
    Pool.objects.update(shared_folders=True)
    assert len(results(task)) == 1


def test_a_local_task_names_its_host_and_folder_once_it_is_launched(owner, results, settings):
    build.pool("lab", nodes=[8], backend="local")
    task = submit(owner)
    tick.tick()
    assert results(task) == []
    task.attempts.update(backend="local")
    Replica.objects.update(handle=f"{socket.gethostname()}/1")
    (place,) = results(task)
    assert place["copy"].endswith(
        f"@{socket.gethostname()}:{settings.TIDE_DATA_DIR}/work/{task.pk}/ task-{task.pk}/"
    )


def test_a_pods_files_outlive_it_only_in_a_volume(owner, admin, project, results):
    cluster = connected(admin, project, kubernetes.node("gpu-1"))
    task = run_task(owner)
    tick.tick()
    task.attempts.update(backend="kubernetes")
    Pod.objects.create(replica=Replica.objects.get(), cluster=cluster, namespace="vision", name="tide-1-r0")

    def look(state, volumes):
        Replica.objects.update(state=state, handle="vision/tide-1-r0")
        ProjectNamespace.objects.update(volumes=volumes)
        (place,) = results(task)
        return place

    assert "copy before it ends" in look("running", [])["note"]
    assert look("gone", ["sets:/sets:ro"])["copy"] == ""
    copy = "kubectl -n vision cp -c main {}:/data task-" + str(task.pk)
    assert look("running", ["runs:/data"])["copy"] == copy.format("tide-1-r0")
    assert copy.format(f"copy-task-{task.pk}") in look("gone", ["runs:/data"])["copy"]
