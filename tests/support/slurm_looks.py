"""A Slurm cluster and its agent, played in memory: a test says what Slurm prints, and reads the orders."""

from datetime import UTC, datetime

from django.utils import timezone

from scheduling.backends.slurm.look import Job
from scheduling.models import Handover, SlurmCluster
from scheduling.services.admin import slurm_setup
from scheduling.services.sync import delegation, logins

NOTE = {"account": "", "job_id": "", "refusal": "", "signalled": False, "record": "", "log_bytes": []}


def seconds(moment):
    return str(int(moment.timestamp()))


class Cluster:
    """Its nodes are NAME1, NAME2 and so on, in one partition. `people` have accounts of their names."""

    def __init__(self, *people, name="gpu", nodes=2, gpus=2, site=""):
        self.name, self.gpus = name, gpus
        self.pk = slurm_setup.issue_token(None, f"{name}-cluster", site)[0].pk
        SlurmCluster.objects.filter(pk=self.pk).update(observe_only=False)
        self.nodes = {f"{name}{number + 1}": {"Partitions": name} for number in range(nodes)}
        self.reservations, self.jobs, self.notes, self.refusals = {}, {}, {}, {}
        self.refuses = lambda change: ""
        for person in people:
            logins.assign(None, person.username, person, runs_tasks=True)
        self.look()

    @property
    def row(self):
        return SlurmCluster.objects.get(pk=self.pk)

    def printed(self):
        usual = {"CPUTot": 64, "RealMemory": 512_000, "Gres": f"gpu:a100:{self.gpus}", "State": "IDLE"}
        partitions = sorted({each["Partitions"] for each in self.nodes.values()})
        return {
            "at": timezone.now().timestamp(),
            "nodes": _records("NodeName", {name: usual | each for name, each in self.nodes.items()}),
            "partitions": _records("PartitionName", {name: {"MaxTime": "2-00:00:00"} for name in partitions}),
            "reservations": _records("ReservationName", self.reservations),
            "jobs": "\n".join(map("\t".join, self.jobs.values())),
            "ours": self.notes,
            "refusals": self.refusals,
            "unknown_accounts": [],
        }

    def look(self, times=1):
        """Returns the orders, which are carried out unless the cluster `refuses`."""
        for _ in range(times):
            orders = delegation.exchange(self.row, delegation.Report(self.printed())).orders
            self.refusals = {}
            for change in orders["changes"]:
                self._change(change)
            for key in orders["submissions"].keys() - self.notes.keys():
                self.notes[key] = NOTE | {"job_id": self.add_job(state="PENDING", key=key)}
        return orders

    def _change(self, change):
        if why := self.refuses(change):
            self.refusals[change["id"]] = why
        elif change["verb"] == "delete":
            del self.reservations[change["name"]]
        else:
            fields = {
                key: _seconds(text) if "Time" in key else text for key, text in change["fields"].items()
            }
            self.reservations.setdefault(change["name"], {}).update(fields)

    def add_job(self, node="", end=None, gpus=1, **columns):
        number = str(len(self.jobs) + 1)
        usual = {"id": number, "user": "someone", "state": "RUNNING", "reason": "None", "node_list": node}
        if end:
            usual |= {"start_time": seconds(timezone.now()), "end_time": seconds(end)}
        usual["tres_per_node"] = f"gres:gpu:{gpus}"
        self.jobs[number] = Job(**dict.fromkeys(Job._fields, "") | usual | columns)
        return number

    def job_of(self, task):
        return self.notes[Handover.objects.get(task=task).key]["job_id"]

    def start(self, task, node):
        self.set(self.job_of(task), state="RUNNING", node_list=node, start_time=seconds(timezone.now()))

    def end(self, job, state="COMPLETED", exit_code="0"):
        self.set(job, state=state, exit_code=exit_code, end_time=seconds(timezone.now()))

    def set(self, job, **columns):
        self.jobs[job] = self.jobs[job]._replace(**columns)

    def held(self, booking):
        return self.reservations.get(f"{self.row.prefix}{booking.pk}")


def _seconds(text):
    return seconds(timezone.now() if text == "now" else datetime.fromisoformat(text).replace(tzinfo=UTC))


def _records(first, records):
    return "\n".join(
        " ".join(f"{key}={value}" for key, value in {first: name, **fields}.items())
        for name, fields in records.items()
    )
