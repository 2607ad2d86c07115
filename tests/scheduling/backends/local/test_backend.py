"""Real processes, on the real clock."""

import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psutil
import pytest
import time_machine
from django.utils import timezone

from hardware.models import Pool
from scheduling.backends.local.backend import LocalBackend
from scheduling.backends.runs import folder_of, is_supervised
from scheduling.backends.state import MAX_LOG_BYTES
from scheduling.models import Replica
from scheduling.services.sync import loop, timeouts
from scheduling.services.tasks import logs, stops
from tests.support import build
from tests.support.attempts import outcome, start, sync_all, task
from tests.support.backends import first_launch
from tests.support.servers import wait_for


@pytest.fixture
def pool(db, settings, tmp_path):
    settings.TIDE_DATA_DIR = tmp_path
    yield build.pool("main", nodes=[8], backend="local")
    shutil.rmtree(
        tmp_path / "runs", ignore_errors=True
    )  # a supervisor whose folder has gone stops its command


def run_to_the_end(work):
    def has_ended():
        timeouts.stop_expiring_attempts()
        sync_all()
        return outcome(work)[0] in ("finished", "failed", "stopped")

    wait_for(has_ended, "the task to end")
    return [replica.exit_code for replica in work.attempts.last().replicas.all()]


def first_line(work):
    sync_all()
    return wait_for(lambda: logs.read(work.owner, work).text, "output").splitlines()[0]


def is_alive(pid):
    return psutil.pid_exists(int(pid)) and psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE


def test_a_task_has_the_umask_that_the_service_was_started_with(owner, pool, settings):
    settings.TIDE_TASK_UMASK = 0o027
    work = start(task(owner, pool, "umask"))
    assert run_to_the_end(work) == [0]
    assert logs.read(owner, work).text == "0027\n"


def test_each_replica_learns_its_rank_and_gpus_and_none_of_the_services_secrets(owner, pool, monkeypatch):
    monkeypatch.setenv("TIDE_SECRET_KEY", "hush")
    mine = {"EPOCHS": "3", "CUDA_VISIBLE_DEVICES": "7", "WORLD_SIZE": "9"}
    work = start(task(owner, pool, "env", replicas=2, gpus=2, environment=mine), first_gpu=1)
    assert run_to_the_end(work) == [0, 0]
    zero, one = (
        dict(line.split("=", 1) for line in logs.read(owner, work, rank).text.splitlines()) for rank in (0, 1)
    )
    assert (zero["RANK"], zero["CUDA_VISIBLE_DEVICES"]) == ("0", "1,2")
    assert (one["RANK"], one["CUDA_VISIBLE_DEVICES"], one["WORLD_SIZE"], one["EPOCHS"]) == (
        "1",
        "3,4",
        "2",
        "3",
    )
    assert zero["MASTER_PORT"] == one["MASTER_PORT"]
    assert not {"TIDE_SECRET_KEY", "TIDE_DATA_DIR", "DATABASE_URL", "PYTHONPATH"} & one.keys()


def test_a_task_without_gpus_sees_none(owner, pool):
    work = start(task(owner, pool, 'echo "[${CUDA_VISIBLE_DEVICES-unset}]"', gpus=0))
    assert first_line(work) == "[]"


def test_the_exit_code_and_the_errors_are_kept(owner, pool):
    work = start(task(owner, pool, "echo broken >&2; exit 7"))
    assert run_to_the_end(work) == [7]
    assert (work.reason, logs.read(owner, work).text) == ("It exited with code 7.", "broken\n")


def test_a_replica_runs_once_however_many_workers_start_it(owner, pool):
    work = start(task(owner, pool, "echo ran"))
    launch = first_launch("local")
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: LocalBackend().start(*launch), range(4)))
    run_to_the_end(work)
    LocalBackend().start(*launch)
    assert logs.read(owner, work).text == "ran\n"


def test_stopping_gives_a_grace_period_in_which_to_save(owner, pool):
    work = start(task(owner, pool, "trap 'sleep 0.3; echo saved; exit 0' TERM; echo ready; sleep 60 & wait"))
    first_line(work)
    stops.stop(owner, work)
    assert run_to_the_end(work) == [0]
    assert (work.state, logs.read(owner, work).text) == ("stopped", "ready\nsaved\n")


def test_what_ignores_the_signal_is_killed_even_in_a_session_of_its_own(owner, pool):
    child = "import os, time; os.setsid(); print(os.getpid()); time.sleep(60)"
    work = start(task(owner, pool, f"trap '' TERM; {sys.executable} -c '{child}' & sleep 60", grace_s=1))
    pid = first_line(work)
    stops.stop(owner, work)
    assert run_to_the_end(work) == [137]
    assert not is_alive(pid)


def test_what_a_command_leaves_behind_does_not_keep_its_gpus(owner, pool):
    work = start(task(owner, pool, "sleep 60 & echo $!"))
    assert run_to_the_end(work) == [0]
    assert work.state == "finished"
    assert "before its background processes" in Replica.objects.get().detail
    assert not is_alive(logs.read(owner, work).text)


def test_the_time_limit_holds_while_no_worker_runs(owner, pool):
    work = start(task(owner, pool, "trap '' TERM; echo $$; sleep 60", limit_s=3))
    pid = first_line(work)
    wait_for(lambda: (folder_of(Replica.objects.get()) / "exit").exists(), "the limit", seconds=20)
    sync_all()
    assert outcome(work) == ("failed", "time_limit")
    assert not is_alive(pid)


def test_work_whose_supervisor_is_killed_is_cleared_away_and_lost(owner, pool):
    work = start(task(owner, pool, "sleep 60 & echo $PPID $$ $!; wait"))
    supervisor, *pids = first_line(work).split()
    psutil.Process(int(supervisor)).kill()
    assert run_to_the_end(work) == [None]
    assert outcome(work) == ("failed", "lost")
    assert not any(map(is_alive, pids))


def test_a_flood_of_output_is_capped_and_its_end_is_kept(owner, pool):
    work = start(task(owner, pool, "yes | head -c 12000000; echo the last words"))
    run_to_the_end(work)
    output = LocalBackend().logs(Replica.objects.get().handle, 0, 2 * MAX_LOG_BYTES).data
    assert len(output) < MAX_LOG_BYTES + 200
    assert b"bytes were left out" in output
    assert output.endswith(b"the last words\n")


def test_watching_replicas_takes_no_query_for_each(owner, pool, django_assert_max_num_queries):
    start(task(owner, pool, "sleep 60", replicas=8))
    wait_for(lambda: sync_all() or not Replica.objects.exclude(state="running"), "every launch")
    with django_assert_max_num_queries(7):
        loop.sync("local", socket.gethostname())


def test_commands_are_run_by_bash(owner, pool):
    work = start(task(owner, pool, "echo A=1 > vars; source vars; (sleep 0.2; echo $A; exit 3) &> log"))
    assert run_to_the_end(work) == [3]
    assert (folder_of(Replica.objects.get()).parents[1] / f"work/{work.pk}/log").read_text() == "1\n"


def test_leaving_politely_when_the_host_shuts_down_is_not_finishing(owner, pool):
    work = start(task(owner, pool, "kill -TERM $PPID; exit 0"))
    run_to_the_end(work)
    assert outcome(work) == ("failed", "lost")


def test_a_task_that_fills_the_disk_keeps_its_exit_code_and_runs_once(owner, pool, tmp_path):
    (runs := tmp_path / "runs").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", runs], check=False).returncode:
        pytest.skip("Mounting a small disk needs root.")
    try:
        work = start(task(owner, pool, f"cat /dev/zero > {runs}/filler; echo done", retries=1))
        assert run_to_the_end(work) == [0]
        assert (work.state, work.attempts.count()) == ("finished", 1)
        assert Replica.objects.get().detail == "Part of its output was lost: No space left on device."
    finally:
        subprocess.run(["umount", "--lazy", runs], check=True)


@pytest.mark.parametrize(("command", "reason"), [("true", "finished"), ("exit 3", "replica_failed")])
def test_a_task_that_ends_while_the_service_is_down_is_charged_to_its_end(owner, pool, command, reason):
    work = start(task(owner, pool, command))
    replica = Replica.objects.get()
    LocalBackend().start(*first_launch("local"))
    wait_for(lambda: not is_supervised(folder_of(replica)), "its end")
    ended_by = timezone.now()
    with time_machine.travel(ended_by + timedelta(hours=10)):
        run_to_the_end(work)
    assert work.reason_code == reason
    assert work.started_at <= work.ended_at == work.allocations.get().end <= ended_by


def test_a_task_that_dies_with_its_host_is_charged_to_its_last_sign_of_life(owner, pool):
    work = start(task(owner, pool, "echo $PPID $$; exec sleep 60", limit_s=86400))
    pids = first_line(work).split()
    wait_for((folder_of(Replica.objects.get()) / "alive").exists, "a sign of life")
    for pid in pids:
        psutil.Process(int(pid)).kill()
    wait_for(lambda: not any(map(is_alive, pids)), "the crash")
    ended_by = timezone.now()
    with time_machine.travel(ended_by + timedelta(hours=10)):
        run_to_the_end(work)
    assert work.allocations.get().end <= ended_by


def test_a_task_is_handed_its_gpus_by_uuid(owner, pool):
    pool.nodes.get().gpus.filter(index=2).update(uuid="GPU-0a1b")
    assert first_line(start(task(owner, pool, "echo $CUDA_VISIBLE_DEVICES"), first_gpu=2)) == "GPU-0a1b"


def test_an_attempt_stays_with_its_backend_when_its_pool_changes(owner, pool):
    work = start(task(owner, pool, "echo ready; sleep 60"))
    first_line(work)
    Pool.objects.update(backend="manual")
    stops.stop(owner, work)
    assert run_to_the_end(work) == [143]
    assert logs.read(owner, work).text == "ready\n"
