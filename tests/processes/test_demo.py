"""One demo, started as a newcomer would start it, and visited from outside."""

import os
import re
import signal
import smtplib
import socket
from datetime import UTC, datetime
from html import unescape

import psutil
import pytest
import requests
import yaml

from scheduling.models import ReservationState, UseFlag
from tests.support.installation import Installation
from tests.support.servers import wait_for
from tide.agent.accounts import is_system


def test_the_demo_shows_every_feature_apart_from_real_data_and_leaves_nothing_running(tmp_path):
    (real_kubeconfig := tmp_path / "kubeconfig").write_text("not for the demo")
    with socket.socket() as dead_proxy:  # bound, but not listening: nothing sent through it would arrive
        dead_proxy.bind(("127.0.0.1", 0))
        installation = Installation(tmp_path, TIDE_KUBECONFIG=str(real_kubeconfig), no_proxy="")
        installation.environment["http_proxy"] = f"http://127.0.0.1:{dead_proxy.getsockname()[1]}"
        installation.environment["DATABASE_URL"] = f"sqlite:///{tmp_path}/real.sqlite3"
        visit(installation)
    wait_for(lambda: not processes_in(tmp_path), "every process to end")
    assert not (tmp_path / "real.sqlite3").exists()
    assert real_kubeconfig.read_text() == "not for the demo"
    assert "Traceback" not in (tmp_path / "server.log").read_text()


def visit(installation):
    url, log = installation.url, installation.folder / "server.log"
    with installation.running(installation.command("demo", "--port", installation.port)) as demo:
        wait_for(lambda: "Ctrl-C" in log.read_text() or demo.poll() is not None, "the sample data", 360)
        passwords = dict(re.findall(r"^  (\w+) +(\S+)$", log.read_text(), re.MULTILINE))
        assert list(passwords) == ["admin", "applicant"], log.read_text()
        started, applicant, admin = datetime.now(UTC), Visitor(url), Visitor(url)
        for name, visitor in {"applicant": applicant, "admin": admin}.items():
            home = visitor.send_form("/sign-in/", username=name, password=passwords[name])
            assert "sample data" in home.text.lower()
        assert f"sessionid-{installation.port}" in admin.cookies  # another demo's would not replace it

        signs_on_with_the_printed_password(url, re.search(r"this password: (\S+)", log.read_text())[1], admin)
        work_is_in_every_state(applicant)
        readings_are_flagged_and_renewed(applicant, started)
        mail_is_delivered_and_only_admins_read_it(admin, applicant)
        webhooks_are_signed(admin)
        the_feed_is_read(admin)
        pods_run_on_marked_nodes(admin, installation.folder / "data" / f"demo-{installation.port}")
        the_agent_reports_and_runs_what_it_may(admin, log.read_text())
        the_tour_leads_to_each_example(admin)
        mail_needs_its_password(demo)
        assert processes_in(installation.folder)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0


class Visitor(requests.Session):
    def __init__(self, url):
        super().__init__()
        self.url, self.trust_env = url, False

    def page(self, path):
        (answer := self.get(self.url + path)).raise_for_status()
        return answer.text

    def rows(self, noun):
        return self.get(f"{self.url}/api/v1/{noun}").json()["results"]

    def send_form(self, path, **fields):
        self.page("/sign-in/")
        return self.post(self.url + path, fields | {"csrfmiddlewaretoken": self.cookies["csrftoken"]})


def signs_on_with_the_printed_password(url, password, admin):
    newcomer = Visitor(url)
    provider = newcomer.send_form("/sign-in/sso/").url
    assert "not the password" in newcomer.post(provider, {"person": "new-student", "password": "guess"}).text
    form = {"person": "new-student", "password": password}
    elsewhere = newcomer.post(provider.replace("callback", "elsewhere"), form, allow_redirects=False)
    assert elsewhere.status_code == 400
    assert newcomer.post(provider, form).url == f"{url}/"
    [made] = [user for user in admin.rows("users") if user["username"] == "new-student"]
    assert (made["group"], made["is_admin"]) == ("Science", False)
    assert "Trusted" not in admin.page("/people/").partition("new-student")[2].partition("</tr>")[0]


def work_is_in_every_state(visitor):
    def states(noun, field):
        snapshot = visitor.get(f"{visitor.url}/api/compute-tide/bootstrap").json()["snapshot"]
        return {row[field] for row in snapshot[noun]}

    wait_for(lambda: {"pending", "running", "finished", "failed"} <= states("tasks", "status"), "tasks")
    assert states("reservations", "fulfillment") == set(ReservationState)
    report = visitor.get(f"{visitor.url}/api/v1/reports/usage").json()
    assert sum(row["borrowed_gpu_hours"] for row in report["rows"]) > 0


def readings_are_flagged_and_renewed(visitor, started):
    assert {gpu["flag"] for node in visitor.rows("usage") for gpu in node["gpus"]} >= set(UseFlag)
    wait_for(
        lambda: all(datetime.fromisoformat(node["at"]) > started for node in visitor.rows("usage")),
        "fresh readings, from the reporters and the agent",
    )


def mail_is_delivered_and_only_admins_read_it(admin, applicant):
    wait_for(lambda: "To speech-team@example.org" in admin.page("/demo/mail/"), "notices by mail")
    stranger = Visitor(admin.url)
    stranger.send_form("/password/forgotten/", email="admin@example.org")
    pattern = rf'href="{admin.url}(/password/[^"]+)"'
    [link] = wait_for(lambda: re.findall(pattern, admin.page("/demo/mail/")), "a password link")
    assert "new_password1" in stranger.page(link)
    assert stranger.get(f"{admin.url}/demo/mail/", allow_redirects=False).status_code == 302
    assert applicant.get(f"{admin.url}/demo/mail/").status_code == 403


def webhooks_are_signed(admin):
    wanted = ["answered 204 · signature verified", "answered 503"]
    wait_for(lambda: all(each in admin.page("/demo/webhooks/") for each in wanted), "webhooks")


def the_feed_is_read(admin):
    wait_for(lambda: "The source's forecast" in unescape(admin.page("/carbon/")), "the feed's forecast")
    assert "made up by a stand-in" in admin.page("/carbon/")


def pods_run_on_marked_nodes(admin, folder):
    [gang] = [task for task in admin.rows("tasks?page_size=1000") if task["name"] == "distributed-finetune"]
    wait_for(lambda: "rank 0 of 3" in admin.page(f"/tasks/{gang['id']}/output.txt"), "a pod's log")
    assert "forgotten-notebook" in admin.page("/clusters/1/")
    config = yaml.safe_load((folder / "kubeconfig").read_text())
    servers = [each["cluster"]["server"] for each in config["clusters"]]
    bearer = {"Authorization": f"Bearer {config['users'][0]['user']['token']}"}

    def is_marked(server):
        nodes = admin.get(f"{server}/api/v1/nodes", headers=bearer).json()["items"]
        return any(taint["key"] == "dedicated" for node in nodes for taint in node["spec"].get("taints", []))

    wait_for(lambda: is_marked(servers[0]), "the pools' taints")
    assert not is_marked(servers[1])  # it is only observed
    assert admin.get(f"{servers[0]}/api/v1/nodes").status_code == 401


def the_agent_reports_and_runs_what_it_may(admin, welcome):
    [agent] = admin.rows("agents")
    assert agent["faults"] == []
    [node] = [node for node in admin.rows("nodes") if node["name"] == "lab-01"]
    history = admin.get(f"{admin.url}/api/v1/nodes/{node['id']}/gpu-history").json()
    assert len(history["times"]) > 100
    [usage] = [each for each in admin.rows("usage") if each["name"] == "lab-01"]
    assert [gpu["index"] for gpu in usage["gpus"] if gpu["flag"] == UseFlag.UNBOOKED] == [3]
    tasks = [task for task in admin.rows("tasks?page_size=1000") if task["name"] == "train-as-me"]
    if is_system(os.geteuid()):
        assert not tasks
        assert all("runs no tasks" in text for text in (welcome, admin.page("/demo/")))
    else:
        output = f"/tasks/{tasks[0]['id']}/output.txt"
        wait_for(lambda: f"uid={os.geteuid()}(" in admin.page(output), "a task under the demo's account")


def the_tour_leads_to_each_example(admin):
    def links():
        return re.findall(r'<div class="grow">\s*<a href="([^"]+)"', admin.page("/demo/"))

    # A stop whose example is missing leads to its list instead, and only the catalogue's should.
    lists = ("/reservations/", "/tasks/", "/people/projects/", "/clusters/", "/nodes/")
    wait_for(lambda: [link for link in links() if link in lists] == ["/nodes/"], "every example")
    [too_large] = [link for link in links() if link.startswith("/reservations/new/")]
    assert "It does not fit" in admin.page(unescape(too_large))
    [statement] = [link for link in links() if link.startswith("/reports/statement/")]
    assert "Statement of Vision" in admin.page(statement)


def mail_needs_its_password(demo):
    listening = [each for each in psutil.Process(demo.pid).net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
    port = int(psutil.Process(demo.pid).environ()["TIDE_EMAIL_URL"].rpartition(":")[2])
    with smtplib.SMTP("127.0.0.1", port, "localhost") as server:
        with pytest.raises(smtplib.SMTPAuthenticationError):
            server.login("demo", "guess")
        with pytest.raises(smtplib.SMTPDataError, match="530"):
            server.sendmail("a@example.org", "admin@example.org", "Subject: Forged\n\nClick here.")


def processes_in(folder):
    found = psutil.process_iter(["cwd", "cmdline"])
    return [each for each in found if str(folder) in f"{each.info['cwd']} {each.info['cmdline']}"]
