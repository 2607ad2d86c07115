"""The agent's loop: report what is, learn what should be, make it so, and wait."""

from __future__ import annotations

import logging
import random
import threading
import time
from abc import ABC, abstractmethod
from typing import Any

from tide.agent import AgentError, accounts, fields
from tide.agent.links import Proofs
from tide.agent.local_socket import Listener
from tide.agent.server import Server
from tide.agent.storage import Storage

log = logging.getLogger(__name__)

POLL_S = 0.2  # how soon an ending is noticed, and the shortest interval that a local user can bring about
POKE_S = 3  # a task that was just submitted may take this long to be placed
MAX_BACKOFF_S = 15


class Agent(ABC):
    """What a workstation's agent and a Slurm cluster's have in common."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.identity, self.config = storage, storage.identity(), storage.config()
        self.server = Server(self.identity.url, self.identity.credential, self.identity.allow_http)
        self.node = self.identity.node
        self.wake = threading.Event()
        self.proofs = Proofs(self.wake.set)
        self.poked_until = 0.0

    def run(self) -> None:
        threading.Thread(target=Listener(self.storage.socket, self.answer).run, daemon=True).start()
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

    @abstractmethod
    def exchange(self) -> float:
        """Returns how long to wait before the next."""

    def wait(self, interval_s: float, is_connected: bool) -> None:
        """Ends early for news, but never within POLL_S."""
        time.sleep(min(POLL_S, interval_s))
        self.wake.wait(max(interval_s - POLL_S, 0))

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
            return self._prove(uid, fields.get(request, "url", str), fields.get(request, "user", str))
        raise AgentError("This agent does not know that request.")

    def _prove(self, uid: int, url: str, user: str) -> dict[str, Any]:
        if url != self.server.url:  # another site could pass the secret on to ours, for a user that it chose
            raise AgentError(f"This machine belongs to {self.server.url}. Sign in at that address.")
        account = accounts.permitted(accounts.name_of(uid), self.config)
        if account.uid != uid:
            raise AgentError(f"Several accounts on this machine are named {account.name}.")
        if not user.isprintable() or not 0 < len(user) <= 150:
            raise AgentError("That is not a user's name.")
        return {"secret": self.proofs.prove(account, user), "account": account.name, "node": self.node}
