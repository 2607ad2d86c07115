"""The lines in docs/admins.md, run against a real server with a stand-in for nvidia-smi."""

import html
import os
import pwd
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import requests

from tests.support.build import PASSWORD
from tests.support.installation import ROOT, Installation
from tests.support.readings import gpu, xml
from tests.support.servers import program

pytestmark = pytest.mark.xdist_group("reporter")  # they share one server

LINES = re.search(r"```sh\n(.*?)\n```", (ROOT / "docs/admins.md").read_text(), re.DOTALL)[1]
COMMAND = re.search(r"^\* \* \* \* \* root (.*)$", LINES, re.MULTILINE)[1]
LOGIN = pwd.getpwuid(os.getuid()).pw_name

# It prints a capture whose processes are all one live process of ours.
NVIDIA_SMI = """#!{python}
import re, sys
assert sys.argv[1:] == ["-q", "-x"]
print(re.sub(r"<pid>\\d+<", "<pid>{pid}<", open({capture!r}).read()))
"""
# Root's processes are never someone else's, so under root the real `ps` is made to name a visitor.
PS_UNDER_ROOT = '#!/bin/sh\n{ps} "$@" | {sed} "s/ root/ visitor/"\n'


class Lab:
    """An installation whose admin has issued a reporter token for the pool "lab"."""

    def __init__(self, site, api):
        self.site, self.api, self.browser = site, api, requests.Session()
        self.browser.trust_env = False
        self.post("/sign-in/", username="admin", password=PASSWORD)
        page = html.unescape(self.post("/usage/reporters/", name="servers", pool="lab").text)
        self.lines = re.search(r"sudo install.*\nEND", page, re.DOTALL)[0]
        self.secret = re.search(r"tide_reporter_[\w-]+", page)[0]

    def post(self, path, **form):
        self.browser.get(self.site.url + path)
        token = {"csrfmiddlewaretoken": self.browser.cookies["csrftoken"]}
        return self.browser.post(self.site.url + path, form | token)

    def report(self, folder, node, capture):
        """Set a server up as the page says, inside `folder`. Returns what its cron line prints."""
        (folder / "cron.d").mkdir(exist_ok=True)
        setup = self.lines.replace("sudo ", "").replace("/etc/", f"{folder}/").replace("$(uname -n)", node)
        subprocess.run(["sh", "-ec", setup], check=True)
        assert (folder / "tide-reporter.conf").stat().st_mode & 0o777 == 0o600
        command = (folder / "cron.d/tide-reporter").read_text().split(maxsplit=6)[6]
        assert self.secret not in command
        environment = {"PATH": str(tools(folder / "bin", capture))}
        done = subprocess.run(["/bin/sh", "-c", command], env=environment, capture_output=True, text=True)
        return done.stdout + done.stderr

    def book(self, node, gpus):
        (found,) = (n for n in self.get("nodes")["results"] if n["name"] == node)
        now = datetime.now(UTC)
        period = {"start": now.isoformat(), "end": (now + timedelta(hours=2)).isoformat()}
        terms = {"pool": "lab", "project": "vision", "gpus": gpus, "named_nodes": [found["id"]]}
        made = self.api.post(f"{self.site.url}/api/v1/reservations", json=terms | period)
        assert made.ok, made.text
        path = f"/api/compute-tide/reservations/{made.json()['id']}/lifecycle"
        assert self.api.post(self.site.url + path, json={"action": "approve"}).ok

    def get(self, path):
        return self.api.get(f"{self.site.url}/api/v1/{path}").json()

    def flags(self, node):
        return [each["flag"] for each in self.get(f"usage?name={node}")["results"][0]["gpus"]]


def tools(folder, capture):
    """A folder that holds the only programs that the line may count on."""
    folder.mkdir(exist_ok=True)
    scripts = {
        "nvidia-smi": NVIDIA_SMI.format(python=sys.executable, pid=os.getpid(), capture=str(capture)),
        "curl": f'#!/bin/sh\nexec {program("curl")} "$@"\n',
        "ps": f'#!/bin/sh\nexec {program("ps")} "$@"\n',
    }
    if LOGIN == "root":
        scripts["ps"] = PS_UNDER_ROOT.format(ps=program("ps"), sed=program("sed"))
    for name, text in scripts.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("lab")).migrated()
    table = site.folder / "nodes.csv"
    table.write_text("name,gpus,gpu model\nsmall,3,A100\ntraining,2,K80\nspare,1,RTX 3090\n")
    set_up = 'call_command("import_nodes", "nodes.csv", "--pool", "lab")'
    api = site.add_user("admin", "--admin", set_up=set_up)
    with site.running(site.command("serve", "--port", site.port, "--only", "web", "--web-processes", 1)):
        yield Lab(site, api)


def test_the_page_the_docs_and_the_timer_give_the_same_lines(lab):
    assert lab.lines == LINES.replace("https://tide.example.org", lab.site.url).replace("TOKEN", lab.secret)
    assert f"-c '{COMMAND}'" in (ROOT / "deploy/systemd/tide-reporter.service").read_text()


def test_the_line_raises_each_flag(lab, tmp_path):
    capture = tmp_path / "capture.xml"
    capture.write_text(xml(gpu(0), gpu(1, 7), gpu(2, 7)))
    lab.book("small", 2)
    assert lab.report(tmp_path, "small", capture) == ""
    assert lab.flags("small") == ["idle", "intruder", "unbooked"]
    capture.write_text("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.")
    assert "NVIDIA-SMI has failed" in lab.report(tmp_path, "small", capture)


def test_real_captures_raise_each_flag(lab, shared, tmp_path):
    captures = shared / "data/inventory/nvidia-smi"
    assert lab.report(tmp_path, "training", captures / "nvidia_smi_sample.xml") == ""
    assert lab.flags("training") == ["unbooked", "unbooked"]
    lab.book("training", 1)
    lab.book("spare", 1)
    lab.report(tmp_path, "training", captures / "nvidia_smi_sample.xml")
    lab.report(tmp_path, "spare.example.org", captures / "rtx-3090-v12.xml")
    assert lab.flags("training") + lab.flags("spare") == ["intruder", "unbooked", "idle"]


def test_its_token_opens_nothing_else(lab):
    reporter = requests.Session()
    reporter.trust_env, reporter.headers["Authorization"] = False, f"Bearer {lab.secret}"
    for path in ("v1/usage", "v1/nodes", "compute-tide/bootstrap"):
        assert reporter.get(f"{lab.site.url}/api/{path}").status_code == 401
    for path in ("/", "/usage/", "/usage/reporters/"):
        assert "/sign-in/" in reporter.get(lab.site.url + path).url
