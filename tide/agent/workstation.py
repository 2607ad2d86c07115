"""The agent's exchange for a workstation: its replicas, its GPUs, and orders about other processes."""

from __future__ import annotations

import contextlib
import shutil
import threading
import time
from typing import Any

from tide.agent import fields, gpus, inventory
from tide.agent.loop import POLL_S, Agent
from tide.agent.orders import Orders
from tide.agent.replicas import Replicas
from tide.agent.storage import Storage

CLOCK_TOLERANCE_S = 1
MIN_FREE_BYTES = 64 * 2**20


class WorkstationAgent(Agent):
    def __init__(self, storage: Storage) -> None:
        super().__init__(storage)
        self.monitor = gpus.Monitor(self.wake.set)
        self.replicas = Replicas(storage.runs, self.config)
        self.orders = Orders(self.config, self.monitor, self.replicas.owners)
        self.clock_offset_s: float | None = None  # the server's clock less ours, once it has answered
        self.sent_reading: gpus.Reading | None = None
        self.sent_address: str | None = None  # None while the server wants an inventory

    def run(self) -> None:
        with contextlib.suppress(OSError):  # a full disk must not keep it from reporting
            self.storage.install_attach()
        threading.Thread(target=self.monitor.run, daemon=True).start()
        super().run()

    def exchange(self) -> float:
        is_first = self.clock_offset_s is None
        address = self.config.address or self.server.own_address
        report = {} if is_first else self._report(address)
        sent_at = time.time()
        reply = self.server.post("exchange", {**report, "faults": self._faults()})
        now = fields.get(reply, "now", float)
        clock_offset_s = self._set_clock(now, sent_at)
        if is_first:  # only for the clock: the server has yet to hear what happened while we were away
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
            self.sent_reading = reading  # even if this exchange fails, so that a bad reading is sent once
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
