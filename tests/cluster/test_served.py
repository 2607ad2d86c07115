"""`tide serve`, with its real beat and workers, used only through its API."""

from tests.support.clusters import hours
from tests.support.installation import Installation
from tests.support.relay import Relay
from tests.support.servers import wait_for


def test_a_served_task_runs_once_though_its_worker_is_killed_while_making_its_pods(kube, tmp_path):
    kube.add_node("a")
    kube.add_node("b")
    kubeconfig = tmp_path / "kubeconfig"
    installation = Installation(tmp_path, TIDE_KUBECONFIG=str(kubeconfig))
    admin = installation.migrated().add_user("admin", "--admin")

    def call(method, path, **body):
        reply = admin.request(method, f"{installation.url}/api/v1/{path}", json=body or None)
        assert reply.ok, reply.text
        return reply.json()

    with Relay(kube, kubeconfig) as relay, installation.serving() as server:
        relay.family, relay.kills = server.pid, ["before", "after"]
        project = call("POST", "projects", name="vision")["id"]
        cluster = f"clusters/{call('POST', 'clusters', name='lab', site='north', context='test')['id']}"
        call("PUT", f"{cluster}/pools/main")
        call("PUT", f"{cluster}/projects/{project}", namespace="vision")
        call("PATCH", cluster, observe_only=False)
        wait_for(lambda: call("GET", f"{cluster}/nodes")["count"] == 2, "discovery")

        asked = {"project": "vision", "pool": "main", "gpus": 16, "end": hours(2).isoformat()}
        booking = call("POST", "reservations", **asked)["id"]
        call("POST", f"reservations/{booking}/approve")
        roles = [{"command": "torchrun train.py", "replicas": 2, "gpus": 8}]
        task = f"tasks/{call('POST', 'tasks', reservation=booking, image='pytorch', roles=roles)['id']}"
        wait_for(lambda: len(kube.pods()) == 2, "the pods", 120)
        assert list(dict(relay.killed).values()) == [0, 1]  # how many pods there were as each worker died
        assert (len(call("GET", task)["attempts"]), len(kube.services())) == (1, 1)
        bound = {name: kube.run(name, "epoch 1") for name in sorted(kube.pods())}
        assert list(bound.values()) == [each["node"] for each in call("GET", task)["attempts"][0]["replicas"]]
        wait_for(lambda: call("GET", f"{task}/logs?rank=1")["text"] == "epoch 1\n", "the log")

        for name in bound:
            kube.finish(name)
        wait_for(lambda: not kube.pods() and not kube.services(), "the clean-up")
        assert (call("GET", task)["state"], call("GET", f"{task}/logs")["text"]) == ("finished", "epoch 1\n")
    installation.tide("check_ledger")
