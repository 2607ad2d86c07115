"""A thread for each account, for the programs that run as that account.

Its holder can make those hang, with SIGSTOP or a mount that never answers, and must delay nobody else.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Workers:
    def __init__(self) -> None:
        self._threads: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))
        self._latest: dict[str, Future[Any]] = {}

    def start(self, account: str, work: Callable[..., object], *arguments: object) -> Future[Any]:
        """It begins once the account's earlier work has ended."""
        future = self._latest[account] = self._threads[account].submit(work, *arguments)
        future.add_done_callback(Future.result)  # so that an unexpected exception is logged
        return future

    def busy(self) -> set[str]:
        return {account for account, future in self._latest.items() if not future.done()}
