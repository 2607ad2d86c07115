"""The agent's loop: report what is, learn what should be, make it so, and wait."""

from __future__ import annotations

import contextlib
import logging
import random
import shutil
import threading
import time
from typing import Any

from tide.agent import AgentError, accounts, fields, gpus, inventory
from tide.agent.links import Proofs
from tide.agent.local_socket import Listener
from tide.agent.orders import Orders
from tide.agent.replicas import Replicas
from tide.agent.server import Server
from tide.agent.storage import Storage

log = logging.getLogger(__name__)

POLL_S = 0.2  # how soon an ending is noticed, and the shortest interval that a local user can bring about
POKE_S = 3  # a task that was just submitted may take this long to be placed
MAX_BACKOFF_S = 15
CLOCK_TOLERANCE_S = 1
MIN_FREE_BYTES = 64 * 2**20


class Agent:
    def __init__(self, storage: Storage) -> None:
        self.storage, self.identity, self.config = storage, storage.identity(), storage.config()
        self.server = Server(self.identity.url, self.identity.credential, self.identity.allow_http)
        self.node = self.identity.node
        self.wake = threading.Event()
        self.monitor = gpus.Monitor(self.wake.set)
        self.replicas = Replicas(storage.runs, self.config)
        self.orders = Orders(self.config, self.monitor, self.replicas.owners)
        self.proofs = Proofs(self.wake.set)
        self.clock_offset_s: float | None = None  # the server's clock less ours, once it has answered
        self.sent_reading: gpus.Reading | None = None
        self.sent_address: str | None = None  # None while the server wants an inventory
        self.poked_until = 0.0

    def run(self) -> None:
        with contextlib.suppress(OSError):  # a full disk must not keep it from reporting
            self.storage.install_attach()
        for work in (self.monitor.run, Listener(self.storage.socket, self.answer).run):
            threading.Thread(target=work, daemon=True).start()
        log.info("Reporting to %s", self.server.url)
        backoff_s, complaint = POLL_S, ""
        while True:
            self.wake.clear()
            try:
                interval_s = self.exchange()
            except (AgentError, OSError) as error:
                if str(error) != complaint:  # one line for an outage, however long
                    log.warning("%s", error)
                backoff_s, complaint = min(2 * backoff_s, MAX_BACKOFF_S), str(error)
                self.wait(backoff_s * random.uniform(0.5, 1), is_connected=False)
            else:
                if complaint:
                    log.info("In contact with the server again")
                backoff_s, complaint = POLL_S, ""
                self.wait(interval_s, is_connected=True)

    def exchange(self) -> float:
        """Returns how long to wait before the next."""
        is_first = self.clock_offset_s is None
        address = self.config.address or self.server.own_address
        report = {} if is_first else self._report(address)
        sent_at = time.time()
        reply = self.server.post("exchange", {**report, "faults": self._faults()})
        now = fields.get(reply, "now", float)
        clock_offset_s = self._set_clock(now, sent_at)
        if is_first:  # the server must hear what happened meanwhile before its wishes count
            return 0
        self.orders.unsent = []
        self.sent_address = None if reply.get("inventory_due") else address
        self.node = fields.get(reply, "node", dict, self.node)
        self.proofs.acknowledge(report.get("proofs", []))
        self.monitor.set_interval(fields.within(reply, "reading_interval_s", 0.1, 3600, 30))
        offsets = fields.get(reply, "log_offsets", dict, {})
        ended_before = self.replicas.ended()
        has_backlog = self.replicas.acknowledge(report.get("replicas", {}), offsets)
        if self.replicas.ended() - ended_before:  # so that the server soon sees its GPUs idle
            self.monitor.hurry()
        if reply.get("attempts") is not None:
            self.replicas.reconcile(fields.get(reply, "attempts", list), clock_offset_s)
        has_results = self.orders.carry_out(fields.get(reply, "orders", list, []), now)
        return 0 if has_backlog or has_results else fields.within(reply, "interval_s", 0.05, 300, 5)

    def wait(self, interval_s: float, is_connected: bool) -> None:
        """Ends early for news, but never within POLL_S."""
        until = time.monotonic() + interval_s
        time.sleep(min(POLL_S, interval_s))
        while True:
            self.orders.kill_overdue()
            left_s = until - time.monotonic()
            if left_s <= 0 or self.wake.is_set():
                return
            if is_connected and (time.monotonic() < self.poked_until or self.replicas.has_news()):
                return
            is_watching = self.replicas.active or self.orders.is_stopping
            self.wake.wait(min(left_s, POLL_S) if is_watching else left_s)

    def answer(self, uid: int, request: Any) -> dict[str, Any]:
        """A call on the local socket, in a thread of its own."""
        operation = fields.get(request, "op", str)
        if operation == "node":
            return {"url": self.server.url, "node": self.node, "account": accounts.name_of(uid)}
        if operation == "poke":
            self.poked_until = time.monotonic() + POKE_S
            self.wake.set()
            return {}
        if operation == "prove":
            # Another site could pass the secret on to ours, as a user of its own choosing.
            if fields.get(request, "url", str) != self.server.url:
                raise AgentError(f"This machine belongs to {self.server.url}. Sign in at that address.")
            account, user = (
                accounts.permitted(accounts.name_of(uid), self.config),
                fields.get(request, "user", str),
            )
            if account.uid != uid:
                raise AgentError(f"Several accounts on this machine are named {account.name}.")
            if not user.isprintable() or not 0 < len(user) <= 150:
                raise AgentError("That is not a user's name.")
            return {"secret": self.proofs.prove(account, user), "account": account.name, "node": self.node}
        raise AgentError("This agent does not know that request.")

    def _report(self, address: str) -> dict[str, Any]:
        reading, clock_offset_s = self.monitor.latest, self.clock_offset_s or 0
        report: dict[str, Any] = {
            "replicas": self.replicas.statuses(clock_offset_s),
            "logs": self.replicas.logs(),  # after the statuses, so that an ending comes with its last lines
            "proofs": self.proofs.unsent(),
            "results": self.orders.unsent,
        }
        if address != self.sent_address:
            report["inventory"] = inventory.describe(self.identity.name, address)
            report["inventory"]["attach_program"] = str(self.storage.attach)
        if reading and reading is not self.sent_reading:
            self.sent_reading = (
                reading  # even if this exchange fails, so that a refused one blocks no other news
            )
            report["reading"] = gpus.describe(reading, self.replicas.owners(), self.config, clock_offset_s)
        return {name: value for name, value in report.items() if value}

    def _faults(self) -> list[dict[str, str]]:
        faults = [fault] if (fault := self.monitor.fault) else []
        if shutil.disk_usage(self.storage.runs).free < MIN_FREE_BYTES:
            faults.append(
                {"code": "disk_full", "detail": f"The disk that holds {self.storage.folder} is full."}
            )
        return faults

    def _set_clock(self, server_now: float, sent_at: float) -> float:
        """The server read its clock during the call, so an offset that agrees with that is kept."""
        least, most, offset_s = server_now - time.time(), server_now - sent_at, self.clock_offset_s or 0
        if not least - CLOCK_TOLERANCE_S <= offset_s <= most + CLOCK_TOLERANCE_S:
            offset_s = (least + most) / 2
        self.clock_offset_s = offset_s
        return offset_s
