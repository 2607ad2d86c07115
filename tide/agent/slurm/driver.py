"""The agent's exchanges for a cluster. Most only ask whether the server has news that calls for a look."""

from __future__ import annotations

import logging
import time
from itertools import islice
from math import inf
from typing import Any

from tide.agent import AgentError, fields
from tide.agent.loop import Agent
from tide.agent.slurm import commands, reservations
from tide.agent.slurm.jobs import COMMENT, ENDED, ID, STATE, Jobs
from tide.agent.storage import Storage

log = logging.getLogger(__name__)

INTERVAL_S = 1
MAX_POLL_S = 120  # after three minutes without a look, the server takes us for silent
HURRY = 5  # after a change, looks may be this many times closer together than usual
MAX_ORDERS = 50  # of changes, and of submissions, after one look


class SlurmAgent(Agent):
    def __init__(self, storage: Storage) -> None:
        super().__init__(storage)
        self.prefix = self.identity.slurm_prefix
        self.jobs = Jobs(storage.runs, self.prefix, self.config)
        self.looked_at, self.is_hurried = -inf, True
        self.version: int | None = None  # the server's, at the latest look
        self.error = ""  # why the latest look failed
        self.refusals: dict[str, str] = {}  # of the latest changes, by their ids
        self.accounts: list[str] = []  # those that reservations are to name
        self.sent_endings: set[str] = set()

    def exchange(self) -> float:
        usual_s = min(max(self.config.slurm_poll_s, 1), MAX_POLL_S)
        report: dict[str, Any] = {"proofs": self.proofs.unsent(), "slurm": {}}
        endings = self.sent_endings
        if time.monotonic() - self.looked_at >= (usual_s / HURRY if self.is_hurried else usual_s):
            self.is_hurried = False
            try:
                endings, self.error = self._look(report), ""
            except AgentError as error:
                if str(error) != self.error:
                    log.warning("%s", error)
                self.error = str(error)
            self.looked_at = time.monotonic()
        reply = self.server.post("exchange", {**report, "slurm": {**report["slurm"], "error": self.error}})
        self.proofs.acknowledge(report["proofs"])
        self.sent_endings, version = endings, fields.get(reply, "version", int)
        if "look" in report["slurm"]:
            self.version = version
            self._carry_out(fields.get(reply, "orders", dict))
        self.is_hurried = (self.is_hurried or version != self.version) and not self.error
        return min(INTERVAL_S, usual_s / HURRY)

    def _look(self, report: dict[str, Any]) -> set[str]:
        """Add a look to the report. Returns the ids of the ended jobs that Slurm still remembers."""
        look = self.jobs.look()
        rows = look.jobs
        ours, report["logs"] = self.jobs.report(rows)
        news = (
            row
            for row in rows
            if row[COMMENT] or not (row[STATE] == "PENDING" or row[ID] in self.sent_endings)
        )
        report["slurm"]["look"] = {
            **look._asdict(),
            "jobs": "\n".join(map("\t".join, news)),
            "ours": ours,
            "refusals": self.refusals,
            "unknown_accounts": reservations.unknown(self.accounts),
        }
        return {row[ID] for row in rows if row[STATE] in ENDED}

    def _carry_out(self, orders: dict[str, Any]) -> None:
        """Reservations go first, since a job may be for one of them."""
        changes, submissions = fields.get(orders, "changes", list), fields.get(orders, "submissions", dict)
        self.accounts, self.refusals = fields.strings(orders, "accounts"), {}
        self.is_hurried = fields.get(orders, "look_again", bool, False)
        self.jobs.follow(fields.get(orders, "jobs", dict))
        for order in changes[:MAX_ORDERS]:
            try:
                reservations.change(order, self.prefix)
            except commands.Refused as error:
                self.refusals[fields.get(order, "id", str)] = str(error)
        self.jobs.submit(dict(islice(submissions.items(), MAX_ORDERS)))
