"""Against real slurmctld and slurmd. The cluster has two nodes of two GPUs, and its clocks are not in UTC."""

import subprocess
from datetime import UTC, datetime, timedelta

from tests.support.servers import wait_for


def book(site, nodes=1, start=timedelta(), length=timedelta(hours=1)):
    """Ada's, approved. Returns its id and its name in Slurm."""
    begins = datetime.now(UTC).replace(microsecond=0) + start
    terms = {"start": begins.isoformat(), "end": (begins + length).isoformat()}
    asked = {"project": "ada", "pool": "gpu", "gpus": nodes, "node_count": nodes, **terms}
    pk = site.call("ada", "POST", "reservations", asked)["id"]
    site.call("admin", "POST", f"reservations/{pk}/approve", {})
    return pk


def held(site, pk, **fields):
    """Wait until Slurm has the booking's reservation, with these fields."""

    def found():
        ours = (each for name, each in site.slurm.reservations().items() if name.endswith(f"-{pk}"))
        return next((each for each in ours if fields.items() <= each.items()), None)

    return site.wait_for(found, f"Slurm to hold reservation {pk} with {fields}")


def becomes(site, job, state):
    wait_for(lambda: site.slurm.jobs().get(job) == state, f"job {job} to be {state}")


def seconds(moment):
    return str(int(datetime.fromisoformat(moment).timestamp()))


def events(site, pk):
    return [each["kind"] for each in site.call("admin", "GET", f"events?reservation={pk}")["results"]]


def jobs_named(site, name):
    return site.slurm.jobs("%u", f"--name={name}")


def test_it_finds_the_cluster_and_changes_nothing_until_it_is_let(site):
    nodes = site.call("admin", "GET", "nodes")["results"]
    assert [(each["name"], each["pool"]) for each in nodes] == [("n1", "gpu"), ("n2", "gpu")]
    site.enforce(False)

    pk = book(site, start=timedelta(days=2))

    (change,) = site.wait_for(lambda: site.cluster()["changes"], "the change to be shown")
    assert change.startswith("scontrol create reservation")
    site.wait_for(lambda: "reservation.not_held" in events(site, pk), "the notice")
    assert not site.slurm.reservations()
    site.enforce()
    booking = site.call("ada", "GET", f"reservations/{pk}")
    held(site, pk, StartTime=seconds(booking["start"]), EndTime=seconds(booking["end"]))
    # Slurm deletes no reservation that a job waits for.
    job = site.slurm.submit(site.accounts["ada"], f"--reservation={held(site, pk)['ReservationName']}")
    site.call("ada", "POST", f"reservations/{pk}/cancel", {})
    wait_for(lambda: not site.slurm.reservations(), "the reservation to go")
    assert site.slurm.jobs()[job] == "PENDING"


def test_a_booking_keeps_outsiders_waiting_and_follows_members_extension_and_release(site):
    ada, ben = site.accounts["ada"], site.accounts["ben"]
    pk = book(site, nodes=2)
    name = held(site, pk, Users=ada.name, Nodes="n[1-2]")["ReservationName"]
    assert site.call("ada", "GET", f"reservations/{pk}")["gpus"] == 4  # whole nodes

    outsider = site.slurm.submit(ben, "--gres=gpu:1", "--time=5")
    member = site.slurm.submit(ada, "--gres=gpu:1", "--time=5", f"--reservation={name}")
    becomes(site, member, "RUNNING")
    assert site.slurm.jobs()[outsider] == "PENDING"

    assert site.tidectl("ben", "link", "--yes").wait() == 0
    site.call("admin", "POST", "projects/1/add-member", {"username": "ben"})
    held(site, pk, Users=",".join(sorted([ada.name, ben.name])))

    end = (datetime.now(UTC) + timedelta(hours=3)).isoformat()
    site.call("admin", "POST", f"reservations/{pk}/adjust-and-approve", {"end": end})
    held(site, pk, EndTime=seconds(end))

    task = site.run("ada", 'echo "$SLURM_JOB_RESERVATION"', reservation=pk, pools=[])
    assert (site.ended(task)["state"], site.log(task)) == ("finished", f"{name}\n")

    site.call("ada", "POST", f"reservations/{pk}/end", {})
    becomes(site, outsider, "RUNNING")


def test_a_running_job_and_someone_elses_reservation_move_the_offered_slot(site):
    def offered():
        (offer,) = site.call("ada", "GET", "find?gpus=4&hours=2")["offers"]
        return datetime.fromisoformat(offer["terms"]["start"]).timestamp()

    job = site.slurm.submit(site.accounts["ben"], "--time=90", "--nodelist=n1")
    becomes(site, job, "RUNNING")
    limit = int(site.slurm.jobs("%e")[job])
    site.wait_for(lambda: limit <= offered() < limit + 60, "the offer to follow the job")

    terms = ["StartTime=now+2hours", "Duration=5:00:00", "Nodes=n2", "Users=root"]
    site.slurm.run("scontrol", "create", "reservation", "ReservationName=theirs", *terms)
    end = int(site.slurm.reservations()["theirs"]["EndTime"])
    site.wait_for(lambda: end <= offered() < end + 60, "the offer to follow the reservation")
    site.slurm.run("scontrol", "delete", "ReservationName=theirs")


def test_a_deleted_reservation_is_noticed_and_made_again_or_moved(site):
    pk = book(site, start=timedelta(days=1))
    first = held(site, pk)
    site.wait_for(lambda: not site.cluster()["changes"], "Slurm's word")

    site.slurm.run("scontrol", "delete", f"ReservationName={first['ReservationName']}")

    held(site, pk, Nodes=first["Nodes"])
    site.wait_for(lambda: events(site, pk)[:2] == ["reservation.held", "reservation.not_held"], "the notices")

    site.agent.kill()
    site.slurm.run("scontrol", "delete", f"ReservationName={first['ReservationName']}")
    becomes(site, site.slurm.submit(site.accounts["ben"], f"--nodelist={first['Nodes']}"), "RUNNING")
    site.agent.start()

    assert held(site, pk)["Nodes"] != first["Nodes"]  # the job has no time limit
    assert "reservation.moved" in events(site, pk)


def test_maintenance_becomes_a_maintenance_reservation(site):
    start = datetime.now(UTC) + timedelta(days=5)
    period = {"start": start.isoformat(), "end": (start + timedelta(hours=2)).isoformat()}
    site.call("admin", "POST", "maintenance", {"node": 1, **period})

    assert "MAINT" in held(site, "m1", Nodes="n1")["Flags"]
    site.call("admin", "POST", "maintenance/1/end", {})


def test_a_deferred_script_is_submitted_at_its_hour_as_its_owner(site):
    ada = site.accounts["ada"]
    script = ada.home / "job.sbatch"
    directives = ["-J clean", "--gres=gpu:a100:2", "-t 30", "-c 2", "--output='out %x.txt'"]
    body = 'echo "$(id -un) $CUDA_VISIBLE_DEVICES $SLURM_CPUS_PER_TASK $1"; exit 7'
    script.write_text("\n".join(["#!/bin/bash", *(f"#SBATCH {each}" for each in directives), body]))
    script.chmod(0o644)
    text = "$(touch pwned); 'quoted'"
    assert site.tidectl("ada", "run", "--defer", "job.sbatch", text).wait() == 0
    task = site.call("ada", "GET", "tasks/find?name=clean")["task"]
    site.wait_for(lambda: site.task(task)["reason_code"] == "deferred", "the plan")
    assert not jobs_named(site, "clean")

    # Its hour comes.
    site.sql("UPDATE hardware_intensity SET hour = hour - 1000 * 3600")
    site.sql("UPDATE hardware_intensity SET hour = hour + 997 * 3600")
    for column in ("made_at", "start"):
        site.sql(f"UPDATE scheduling_deferral SET {column} = datetime({column}, '-3 hours')")

    ended = site.ended(task)
    assert (ended["state"], ended["exit_code"]) == ("failed", 7)
    assert site.log(task) == (ada.home / "out clean.txt").read_text() == f"{ada.name} 0,1 2 {text}\n"
    assert list(jobs_named(site, "clean").values()) == [ada.name]


def test_a_task_waits_in_slurms_queue_and_can_be_stopped_there_or_while_it_runs(site):
    saving = 'trap "echo saved; exit" TERM; echo "up $RANK/$WORLD_SIZE"; while sleep 0.2; do :; done'
    first = site.run("ada", saving, gpus=2, replicas=2, grace_s=30)
    site.wait_for(lambda: site.log(first, rank=1) == "up 1/2\n", "both replicas")
    second = site.run("ada", "true", name="behind")
    site.wait_for(lambda: "Resources" in site.task(second)["reason"], "Slurm's reason")
    (job,) = jobs_named(site, "behind")
    assert f"job {job}" in site.task(second)["reason"]

    site.call("ada", "POST", f"tasks/{second}/stop", {})
    becomes(site, job, "CANCELLED")
    site.call("ada", "POST", f"tasks/{first}/stop", {})

    assert site.ended(first)["state"] == "stopped"
    assert all(site.log(first, rank).endswith("saved\n") for rank in (0, 1))


def test_limits_refusals_and_node_failures_end_a_task_with_their_reason(site):
    slow = site.run("ada", "sleep 600", limit_s=3, node="n1")
    refused = site.run("ada", "true", sbatch_options="--constraint=quantum")
    lost = site.run("ada", "sleep 600", node="n2")
    site.until(lost, "running")

    site.slurm.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=a fan")

    assert [site.ended(each)["reason_code"] for each in (slow, refused, lost)] == [
        *("time_limit", "cannot_start", "node_lost")
    ]
    assert "Invalid feature" in site.task(refused)["reason"]
    site.slurm.run("scontrol", "update", "NodeName=n2", "State=RESUME", check=False)
    site.slurm.wait_until_idle()


def test_a_sweep_runs_and_a_paused_task_carries_on(site):
    run = site.run("ada", 'echo "run $TIDE_INDEX"', name="grid", array="1-3")
    resumable = "[ -e saved ] && exit; trap 'touch saved; exit' TERM; echo up; while sleep 0.2; do :; done"
    task = site.run("ada", resumable, resumable=True, grace_s=30)
    site.wait_for(lambda: site.log(task), "the first run")

    site.call("ada", "POST", f"tasks/{task}/pause", {})
    site.until(task, "pending")
    site.call("ada", "POST", f"tasks/{task}/resume", {})

    ended = site.ended(task)
    assert (ended["state"], len(ended["attempts"])) == ("finished", 2)
    assert [site.ended(run + each) and site.log(run + each) for each in range(3)] == [
        *("run 1\n", "run 2\n", "run 3\n")
    ]


def test_a_shell_is_opened_with_srun_and_ends_with_its_prompt(site):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    shell = site.tidectl("ada", "shell", "--gpus", "1", "--name", "prompt", **pipes)

    printed, _ = shell.communicate('echo "gpus=$CUDA_VISIBLE_DEVICES job=$SLURM_JOB_ID"; exit\n', timeout=120)

    (job,) = jobs_named(site, "prompt")
    assert f"gpus=0 job={job}" in printed
    wait_for(lambda: not site.slurm.run("squeue", "--noheader"), "its job to end")


def test_restarting_the_controller_the_server_or_the_agent_loses_and_doubles_nothing(site):
    home, sbatch = site.accounts["ada"].home, site.agent.bin / "sbatch"
    pk = book(site, start=timedelta(days=1))
    held(site, pk)
    # The agent is killed after Slurm has taken the job, and before sbatch has told it so.
    sbatch.write_text('#!/bin/sh\n/usr/bin/sbatch "$@" > ~/taken\nexec sleep 2\n'.replace("~", str(home)))
    sbatch.chmod(0o755)
    task = site.run(
        "ada", "echo began | tee -a runs; until [ -e go ]; do sleep 0.2; done; echo done", name="once"
    )
    wait_for(lambda: (home / "taken").exists() and (home / "taken").read_text(), "sbatch")
    site.agent.kill()
    sbatch.unlink()
    site.agent.start()
    site.until(task, "running")

    site.slurm.stop_controller()
    site.stop_server()
    site.slurm.start_controller()
    (home / "go").touch()
    site.start_server()

    assert (site.ended(task)["state"], site.log(task)) == ("finished", "began\ndone\n")
    assert (home / "runs").read_text() == "began\n"
    assert (
        len(jobs_named(site, "once"))
        == len(site.task(task)["attempts"])
        == len(site.slurm.reservations())
        == 1
    )
    assert "reservation.not_held" not in events(site, pk)
