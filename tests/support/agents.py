"""Agents that are only their HTTP calls, for tests of the server's side."""

from django.utils import timezone

from hardware.models import Node
from scheduling.services.nodes import agents
from tests.support.api import api
from tests.support.workstations import GPU, PROCESS


def bearer(secret):
    client = api()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {secret}")
    return client


def inventory(name="ws1", **facts):
    machine = {"name": name, "address": "192.0.2.1", "cpus": 32, "memory_gib": 125.5, "boot_id": f"{name}-1"}
    return machine | {"architecture": "x86_64", "attach_program": "/var/lib/tide-agent/attach"} | facts


def reading(name="ws1", gpus=2, uses=()):
    """Each use is a GPU's index and a process as an agent describes it: `{"pid": 7, "account": "ada"}`."""
    boards = []
    for index in range(gpus):
        found = [PROCESS.format(pid=process["pid"], kind="C") for gpu, process in uses if gpu == index]
        load = {"used": 4096 * len(found), "percent": 90 if found else 0, "watts": 280 if found else 20}
        boards.append(GPU.format(index=index, uuid=f"GPU-{name}-{index}", processes="".join(found), **load))
    return {
        "at": timezone.now().timestamp(),
        "xml": f"<nvidia_smi_log>{''.join(boards)}</nvidia_smi_log>",
        "processes": [{"start": 1, **process} for _, process in uses],
    }


def ask_to_join(secret, name="ws1", gpus=2, **facts):
    body = {"protocol": 1, "version": "1", "inventory": inventory(name, **facts)}
    return bearer(secret).post(
        "/api/v1/agent/join", body | ({"reading": reading(name, gpus)} if gpus else {})
    )


class SimulatedAgent:
    def __init__(self, joined):
        self.credential, self.node = joined["credential"], Node.objects.get(pk=joined["node"]["id"])

    def post(self, **request):
        body = {"protocol": 1, "version": "1", "faults": [], **request}
        return bearer(self.credential).post("/api/v1/agent/exchange", body)

    def exchange(self, **request):
        response = self.post(**request)
        assert response.status_code == 200, response.content
        return response.json()

    def desired(self, **request):
        """The replicas of an exchange's reply."""
        return [
            replica for attempt in self.exchange(**request)["attempts"] for replica in attempt["replicas"]
        ]


def join(pool="lab", name="ws1", gpus=2, **facts):
    """An agent that has joined the pool of this name, and made its first exchange."""
    response = ask_to_join(agents.issue_token(None, str(pool))[1], name, gpus, **facts)
    assert response.status_code == 200, response.content
    agent = SimulatedAgent(response.json())
    agent.exchange(inventory=inventory(name, **facts))
    return agent
