"""`tide serve` as an operator runs it, with real workers and real tasks."""

import json
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import psutil
import pytest
import requests
import yaml

from tests.support.installation import ROOT, Installation
from tests.support.servers import listening, wait_for

CAST = """
from datetime import timedelta
from django.utils import timezone
from scheduling.models import *
from scheduling.services import tasks
from scheduling.services.tasks import logs
from tests.support import booking, build
from scheduling.models import User

admin = User.objects.first() or build.user("admin", admin=True)

def submit(name, command, replicas=1, **fields):
    role = tasks.RoleSpec(command=command, replicas=replicas)
    tasks.submit(admin, tasks.TaskSpec(name=name, roles=[role], limit_s=600, grace_s=2, **fields))
"""
REPORT = """
import json
print(json.dumps({
    task.name: [logs.read(admin, task, r.rank, attempt=r.attempt.number).text
                for r in Replica.objects.filter(attempt__task=task)]
    for task in Task.objects.all()
}))
"""


@pytest.fixture
def site(tmp_path):
    installation = Installation(tmp_path, TIDE_TICK_SECONDS="0.5").migrated()
    yield installation
    shutil.rmtree(tmp_path / "data" / "runs", ignore_errors=True)  # which stops any task that is left


def rows(site, query):
    with closing(sqlite3.connect(site.folder / "data" / "tide.sqlite3")) as database, database:
        return database.execute(query).fetchall()


def wait_for_states(site, **states):
    wait_for(lambda: dict(rows(site, "SELECT name, state FROM scheduling_task")) == states, states)


def wait_until_gone(processes):
    def is_gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(is_gone, processes)), "every process to end", seconds=20)


def test_a_gang_runs_once_through_killed_workers_an_emptied_broker_and_a_restart(site):
    gate = site.folder / "gate"
    command = f"echo $RANK of $WORLD_SIZE; until [ -e {gate} ]; do sleep 0.1; done"
    with site.serving() as server:
        site.python(f"""{CAST}
build.pool("main", nodes=[1, 1], backend="local")
submit("gang", {command!r}, replicas=2, project="vision", pools=["main"])
submit("next", "echo next", project="vision", pools=["main"], priority="low")""")
        wait_for_states(site, gang="running", next="pending")

        for child in psutil.Process(server.pid).children():
            child.kill()
        shutil.rmtree(site.folder / "data" / "broker", ignore_errors=True)
        last_tick = rows(site, "SELECT last_tick_at FROM scheduling_scheduler")
        wait_for(lambda: rows(site, "SELECT last_tick_at FROM scheduling_scheduler") != last_tick, "a tick")

        family = psutil.Process(server.pid).children(recursive=True)
        server.kill()
        wait_until_gone(family)
    wait_for(lambda: not listening(site.port), "the port to close", seconds=10)

    gate.touch()  # the gang ends while nothing is watching
    with site.serving() as server:
        wait_for_states(site, gang="finished", next="finished")
        family = psutil.Process(server.pid).children(recursive=True)
    wait_until_gone(family)
    assert server.returncode == 0
    assert json.loads(site.python(CAST + REPORT)) == {"gang": ["0 of 2\n", "1 of 2\n"], "next": ["next\n"]}


def test_a_borrower_makes_way_for_the_owner_and_then_resumes(site, redis):
    site.environment["TIDE_BROKER_URL"] = redis.url
    borrower = "cat checkpoint 2>&- && exit; trap 'echo saved > checkpoint; exit 1' TERM"
    borrower += "; echo began; sleep 300 & wait"
    with site.serving() as server:
        site.python(f"""{CAST}
build.pool("main", nodes=[1], backend="local")
booking.book(admin, admin, 1, timezone.now(), timezone.now() + timedelta(hours=1))
submit("borrower", {borrower!r}, project="speech", pools=["main"], preemptible=True)""")
        wait_for_states(site, borrower="running")
        site.python(f"{CAST}submit('owner', 'cat ../1/checkpoint', reservation=1)")
        wait_for_states(site, borrower="finished", owner="finished")

        family = psutil.Process(server.pid).children(recursive=True)
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0
        wait_until_gone(family)
    assert json.loads(site.python(CAST + REPORT)) == {
        "borrower": ["began\n", "saved\n"],
        "owner": ["saved\n"],
    }
    assert "Traceback" not in (site.folder / "server.log").read_text()


def test_the_compose_files_commands_run_a_task_as_separate_processes(site, postgres, redis):
    services = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())["services"]
    site.environment |= dict(services["web"]["environment"], TIDE_METRICS_TOKEN="scrape")
    site.environment |= {"DATABASE_URL": postgres.new_database(), "TIDE_BROKER_URL": redis.url}
    site.environment["TIDE_PUBLIC_URL"] = "https://tide.example.org"
    site.migrated().tide(*services["migrate"]["command"])
    on_loopback = ("--host", "127.0.0.1", "--port", site.port)
    with ExitStack() as stack, requests.Session() as scraper:
        for name in ("web", "worker", "beat"):
            stack.enter_context(site.running(site.command(*services[name]["command"], *on_loopback)))
        site.python(f"""{CAST}
build.pool("main", nodes=[1], backend="local")
submit("hello", "true", project="vision", pools=["main"])""")
        scraper.trust_env, scraper.headers["Authorization"] = False, "Bearer scrape"
        finished = 'tide_tasks{state="finished"} 1.0'
        wait_for(lambda: finished in scraper.get(f"{site.url}/metrics").text, "the task to finish")
        assert scraper.get(f"{site.url}/readyz").status_code == 200
        assert scraper.get(site.url, allow_redirects=False).status_code == 301
        behind_proxy = {"Host": "tide.example.org", "X-Forwarded-Proto": "https"}
        assert (
            scraper.get(f"{site.url}/sign-in/", headers=behind_proxy, allow_redirects=False).status_code
            == 200
        )


def test_a_busy_port_is_named(site):
    with socket.create_server(("127.0.0.1", site.port)):
        done = site.tide("serve", "--port", site.port, check=False)
    assert done.returncode == 1
    assert f"Cannot listen on port {site.port} of 127.0.0.1: Address already in use." in done.stderr


def test_a_part_that_keeps_failing_stops_the_whole_loudly():
    code = "import sys, time; from tide.serving.supervisor import Supervisor\n"
    code += "Supervisor({'sound': lambda: time.sleep(300), 'broken part': lambda: sys.exit(3)}).run()"
    done = subprocess.run(
        [sys.executable, "-c", f"import django; django.setup()\n{code}"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 1
    assert "The broken part keeps failing" in done.stderr
