"""The real server, two real agents and two real accounts."""

import json
import shlex
import subprocess
from datetime import datetime

import requests

from tests.support.servers import wait_for
from tide.agent import VERSION, packing

RENDEZVOUS = """
import os, socket, time
port = int(os.environ["MASTER_PORT"])
if os.environ["RANK"] == "0":
    peer, _ = socket.create_server(("127.0.0.1", port)).accept()
    print(os.environ["TIDE_NODE"], "heard", peer.recv(100).decode())
else:
    while (peer := socket.socket()).connect_ex((os.environ["MASTER_ADDR"], port)):
        time.sleep(0.1)
    peer.sendall(os.environ["TIDE_NODE"].encode())
"""


def credential_file(machine):
    (file,) = (each for each in machine.state.rglob("*.json") if "credential" in each.read_text())
    return file


def test_the_nodes_appear_with_their_hardware_and_the_site_serves_the_programs(lab):
    nodes = lab.call("ada", "GET", "nodes")["results"]
    assert [(each["name"], each["gpu_summary"]) for each in nodes] == [
        (name, "2 × NVIDIA RTX A6000") for name in ("ws1", "ws2")
    ]
    assert all(each["cpus"] and each["memory_gib"] for each in nodes)
    assert [(each["version"], each["faults"]) for each in lab.agents().values()] == [(VERSION, [])] * 2
    assert lab.download("tide-agent") == packing.agent()


def test_tidectl_runs_a_task_as_its_owner_in_their_folder(lab):
    for who, machine in zip(("ada", "ben"), lab.machines, strict=True):
        account = lab.accounts[who]
        folder = account.home / "project"
        assert account.start("mkdir", folder).wait() == 0
        command = "id -un; pwd; echo $TIDE_NODE; touch made; exit 3"
        arguments = ["run", "--wait", "--gpus", "1", "--for", "10m", "--", "sh", "-c", command]
        run = lab.tidectl(who, *arguments, machine=machine, folder=folder, stdout=subprocess.PIPE, text=True)
        assert run.communicate(timeout=120)[0].split() == [account.name, str(folder), machine.name]
        assert (run.returncode, (folder / "made").stat().st_uid) == (3, account.uid)


def test_a_task_cannot_read_anothers_files_the_credential_or_the_database(lab):
    assert lab.ended(lab.run("ben", "echo secret > diary"))["state"] == "finished"
    files = [
        lab.accounts["ben"].home / "diary",
        *map(credential_file, lab.machines),
        lab.installation.folder / "data" / "tide.sqlite3",
    ]
    assert all(each.stat().st_size for each in files)
    task = lab.run("ada", f"cat {' '.join(map(str, files))}")
    assert lab.ended(task)["exit_code"] == 1
    assert lab.log(task).splitlines() == [f"cat: {each}: Permission denied" for each in files]


def test_replicas_on_two_nodes_connect(lab):
    task = lab.run("ada", f"python3 -c {shlex.quote(RENDEZVOUS)}", gpus=2, replicas=2)
    assert lab.ended(task)["state"] == "finished", lab.log(task) + lab.log(task, 1)
    assert sorted(lab.log(task).split()) == ["heard", "ws1", "ws2"]


def test_another_nodes_credential_cannot_end_a_task_or_write_its_log(lab):
    task = lab.run("ada", "echo mine; sleep 600")
    lab.wait_for(lambda: lab.log(task), "its log")
    name = lab.task(task)["attempts"][0]["replicas"][0]["node"]
    own, other = sorted(lab.machines, key=lambda each: each.name != name)
    key = max(own.run_folders(), key=lambda each: int(each.name.split("-")[0])).name
    lies = {
        "replicas": {key: {"state": "gone", "exit_code": 0}},
        "logs": {key: {"offset": 5, "data": "bGllcw=="}},
    }
    with requests.Session() as session:
        session.trust_env = False
        session.headers["Authorization"] = (
            f"Bearer {json.loads(credential_file(other).read_text())['credential']}"
        )
        reply = session.post(f"{lab.url}/api/v1/agent/exchange", json=lies).json()
    assert (reply["node"]["name"], reply["attempts"], reply["log_offsets"]) == (other.name, [], {})
    assert (lab.task(task)["state"], lab.log(task)) == ("running", "mine\n")
    lab.call("ada", "POST", f"tasks/{task}/stop")
    assert lab.ended(task)["state"] == "stopped"


def test_the_agent_refuses_a_server_that_orders_root(lab):
    name, proof = lab.accounts["ben"].name, lab.installation.folder / "by-root"
    lab.sql("UPDATE scheduling_login SET name = 'root' WHERE name = ?", name)
    try:
        task = lab.ended(lab.run("ben", f"touch {proof}"))
    finally:
        lab.sql("UPDATE scheduling_login SET name = ? WHERE name = 'root'", name)
    assert (task["state"], task["reason_code"], proof.exists()) == ("failed", "cannot_start", False)
    assert any("Refused replica" in each.log.read_text() for each in lab.machines)


def test_a_task_that_ends_while_the_agents_are_down_keeps_its_exit_code_and_time(lab):
    home = lab.accounts["ada"].home
    task = lab.run("ada", "echo once >> runs; until [ -e go ]; do sleep 0.1; done; echo bye; exit 7")
    lab.until(task, "running")
    for machine in lab.machines:
        machine.kill()
    (home / "go").touch()
    wait_for(lambda: [f for each in lab.machines for f in each.run_folders() if is_new_ending(f)], "its end")
    back_at = datetime.now().astimezone()
    for machine in lab.machines:
        machine.start()
    ended = lab.ended(task)
    assert (ended["exit_code"], lab.log(task), (home / "runs").read_text()) == (7, "bye\n", "once\n")
    assert datetime.fromisoformat(ended["ended_at"]) <= back_at


def is_new_ending(folder):
    return (folder / "exit").exists() and '"code": 7' in (folder / "exit").read_text()


def test_a_user_links_their_account_and_a_task_gets_their_shell(lab, monkeypatch):
    def tidectl(*arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return lab.tidectl("ben", *arguments, machine=lab.machines[1], text=True, **pipes).communicate()[0]

    account = lab.accounts["ben"]
    shell = {"BASH_FUNC_module%%": "() { echo loaded $1; }", "LARGE": "值" * 40_000, "ODD": "\udcff"}
    monkeypatch.setattr(lab.machines[1], "environment", lab.machines[1].environment | shell)
    run = (
        "run",
        "--wait",
        "--",
        'module cuda; printf %s "$LARGE" | wc -c; echo "[$TIDE_TOKEN$ODD]" $TIDE_NODE',
    )
    (login,) = lab.call("ben", "GET", "logins")["results"]
    lab.call("ben", "DELETE", f"logins/{login['id']}")
    try:
        assert "no Unix account linked on ws2" in tidectl(*run)
        assert f"now run as {account.name} on ws2." in tidectl("link")
        assert "loaded cuda\n120000\n[] ws2\n" in tidectl(*run)
        assert lab.log(lab.ended(lab.run("ben", "pwd", directory="~/."))["id"]) == f"{account.home}\n"
    finally:
        lab.call("admin", "POST", "logins", {"name": account.name, "user": "ben"})
