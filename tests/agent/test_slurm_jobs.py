"""The programs that a Slurm cluster's agent runs as a job's owner, who can make them hang or lie."""

import json
import os
import threading

import pytest

from tests.support.servers import wait_for
from tide.agent import accounts
from tide.agent.slurm import commands, files, submitting
from tide.agent.slurm.commands import Refused, Unreachable
from tide.agent.slurm.jobs import Jobs
from tide.agent.storage import Config

PRINTED = {"record": "", "logs": [{"size": 2, "offset": 0, "data": "aGk="}]}
WANTED = {"1-1": {"account": "ada", "log_offsets": [0]}, "2-1": {"account": "bob", "log_offsets": [0]}}


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """Ada's job is 1-1. Bob's is 2-1, and his program prints nothing."""

    def person(name):
        return accounts.Account(name, os.getuid(), os.getgid(), [], str(tmp_path / name), "/bin/sh")

    monkeypatch.setattr(accounts, "person", person)
    jobs = Jobs(tmp_path, "tide-a-", Config())
    monkeypatch.setattr(commands, "look", lambda: commands.Look(0, "", "", "", []))
    jobs.follow(WANTED)
    return jobs


@pytest.fixture
def release():
    yield (event := threading.Event())
    event.set()


def report(jobs, monkeypatch, adas):
    def run(line, **options):
        request = json.loads(options["input"])
        return json.dumps(adas(request)).encode() if "1-1" in request["read"] else b""

    monkeypatch.setattr(commands, "run", run)
    return jobs.report([])


def test_the_programs_own_answer_is_passed_on(jobs, monkeypatch, tmp_path):
    folder = tmp_path / "ada/.tide/jobs"
    folder.mkdir(parents=True)
    (folder / "1-1.0").write_text("hi")
    (folder / "1-1.record").write_text("7 n1 100")
    known, pieces = report(jobs, monkeypatch, files.answer)
    assert (known["1-1"]["record"], known["1-1"]["log_bytes"]) == ("7 n1 100", [2])
    assert pieces == {"1-1.0": {"offset": 0, "data": "aGk="}}


def test_it_cannot_speak_for_anothers_job(jobs, monkeypatch):
    known, pieces = report(jobs, monkeypatch, lambda _: dict.fromkeys(["1-1", "2-1", "3-1"], PRINTED))
    assert (list(known), list(pieces)) == (["1-1"], ["1-1.0"])


@pytest.mark.parametrize(
    "logs", [None, [7], [{"size": 1, "data": "not base64"}], [{"size": 1, "data": "AAAA" * 2**19}]]
)
def test_a_malformed_answer_counts_as_none(jobs, monkeypatch, logs):
    assert report(jobs, monkeypatch, lambda _: {"1-1": {"record": "", "logs": logs}}) == ({}, {})
    assert report(jobs, monkeypatch, lambda _: 7) == ({}, {})


def test_an_sbatch_that_hangs_holds_up_only_its_own_account(jobs, monkeypatch, release):
    submitted = []

    def sbatch(order, key, *_):
        submitted.append(key)
        if key == "1-1":
            release.wait()
        return key[0]

    monkeypatch.setattr(submitting, "submit", sbatch)
    jobs.submit(dict.fromkeys(WANTED))
    wait_for(lambda: jobs.workers.busy() == {"ada"}, "Bob's job")

    known, _ = jobs.report(jobs.look().jobs)
    jobs.follow(WANTED)
    jobs.submit(dict.fromkeys(WANTED))
    assert {key: each["job_id"] for key, each in known.items()} == {"2-1": "2"}

    release.set()
    wait_for(lambda: not jobs.workers.busy(), "Ada's job")
    assert (jobs.report(jobs.look().jobs)[0]["1-1"]["job_id"], sorted(submitted)) == ("1", ["1-1", "2-1"])


def test_a_folder_that_hangs_is_not_waited_for_again(jobs, monkeypatch, release):
    asked = []
    monkeypatch.setattr("tide.agent.slurm.jobs.FILES_TIMEOUT_S", 0)
    report(jobs, monkeypatch, lambda request: asked.append(request) or release.wait())

    jobs.report(jobs.look().jobs)
    release.set()

    wait_for(lambda: not jobs.workers.busy(), "the programs to end")
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("printed", "error"),
    [
        ("sbatch: error: Batch job submission failed: Socket timed out on send/recv operation", Unreachable),
        ("slurm_update error: Unable to contact slurm controller (connect failure)", Unreachable),
        ("Error creating the reservation: Unexpected message received", Unreachable),
        ("sbatch: error: Batch job submission failed: Resource temporarily unavailable", Unreachable),
        ("sbatch: 1: cd: can't cd to /scratch/temporarily", Refused),
        ("error: GPUs are temporarily closed\nerror: Batch job submission failed: Access denied", Refused),
        ("error: Socket timed out on send/recv operation\nsubmission failed: Invalid account", Refused),
    ],
)
def test_only_slurms_own_last_words_tell_an_outage_from_a_refusal(printed, error):
    with pytest.raises(error):
        commands.run(["/bin/sh", "-c", 'echo "$0" >&2; exit 1', printed])
