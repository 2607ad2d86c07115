import re
import signal
from datetime import UTC, datetime

import psutil
import requests

from scheduling.models import ReservationState, UseFlag
from tests.support.installation import Installation
from tests.support.servers import wait_for


def test_the_demo_is_lively_apart_from_real_data_and_leaves_nothing_running(tmp_path):
    installation = Installation(tmp_path)
    installation.environment["DATABASE_URL"] = f"sqlite:///{tmp_path}/real.sqlite3"
    url, log = installation.url, tmp_path / "server.log"
    with installation.running(installation.command("demo", "--port", installation.port)) as demo:
        wait_for(lambda: "Ctrl-C" in log.read_text() or demo.poll() is not None, "the sample data", 180)
        passwords = dict(re.findall(r"^  (\w+) +(\S+)$", log.read_text(), re.MULTILINE))
        assert list(passwords) == ["admin", "applicant"], log.read_text()
        started, visitor = datetime.now(UTC), requests.Session()
        visitor.get(f"{url}/sign-in/")
        form = {"username": "applicant", "password": passwords["applicant"]}
        home = visitor.post(f"{url}/sign-in/", form | {"csrfmiddlewaretoken": visitor.cookies["csrftoken"]})
        assert "sample data" in home.text.lower()

        def states(noun, field):
            return {
                row[field]
                for row in visitor.get(f"{url}/api/compute-tide/bootstrap").json()["snapshot"][noun]
            }

        wait_for(lambda: {"pending", "running", "finished", "failed"} <= states("tasks", "status"), "tasks")
        assert states("reservations", "fulfillment") == set(ReservationState)

        def readings():
            return visitor.get(f"{url}/api/v1/usage").json()["results"]

        assert {gpu["flag"] for node in readings() for gpu in node["gpus"]} >= set(UseFlag)
        wait_for(lambda: datetime.fromisoformat(readings()[0]["at"]) > started, "fresh readings")
        assert processes_in(tmp_path)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    wait_for(lambda: not processes_in(tmp_path), "every process to end")
    assert not (tmp_path / "real.sqlite3").exists()
    assert "Traceback" not in log.read_text()


def processes_in(folder):
    found = psutil.process_iter(["cwd", "cmdline"])
    return [each for each in found if str(folder) in f"{each.info['cwd']} {each.info['cmdline']}"]
