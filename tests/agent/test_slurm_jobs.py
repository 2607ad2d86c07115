"""What a Slurm cluster's agent believes of the program that reads a job's files as its owner."""

import json
import os

import pytest

from tide.agent import accounts
from tide.agent.slurm import commands, files
from tide.agent.slurm.jobs import Jobs
from tide.agent.storage import Config

PRINTED = {"record": "", "logs": [{"size": 2, "offset": 0, "data": "aGk="}]}


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """Ada's job is 1-1. Bob's is 2-1, and his program prints nothing."""

    def person(name):
        return accounts.Account(name, os.getuid(), os.getgid(), [], str(tmp_path / name), "/bin/sh")

    monkeypatch.setattr(accounts, "person", person)
    jobs = Jobs(tmp_path, "tide-a-", Config())
    jobs.follow(
        {"1-1": {"account": "ada", "log_offsets": [0]}, "2-1": {"account": "bob", "log_offsets": [0]}}
    )
    return jobs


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


@pytest.mark.parametrize("answer", [7, {"1-1": {}}, {"1-1": {"record": "", "logs": [7]}}])
def test_a_malformed_answer_counts_as_none(jobs, monkeypatch, answer):
    assert report(jobs, monkeypatch, lambda _: answer) == ({}, {})
