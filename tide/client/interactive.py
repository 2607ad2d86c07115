"""Shells and notebooks. Submit one with `submit(kind="shell")` or `submit(kind="notebook")`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from tide.client.errors import Conflict, TideError
from tide.client.records import Access, Task
from tide.client.tasks import POLL_S, Tasks, with_retries


class Interactive(Tasks):
    def access(self, task: Task | int | str, *, rank: int = 0, local_port: int | None = None) -> Access:
        """How to open a prompt in a running task of your own, and a notebook's link once it has one."""
        path = f"tasks/{self._task_id(task)}/access"
        return Access.read(self._http.get(path, rank=rank, local_port=local_port))

    def wait_for_access(
        self,
        task: Task | int | str,
        *,
        rank: int = 0,
        local_port: int | None = None,
        on_look: Callable[[Task], object] = lambda task: None,
    ) -> Access:
        """`access`, once the task is ready. Raises TideError, with the reason, if it ends first."""
        with suppress(Conflict):  # so that someone else's task is refused now, and not after its wait
            self.access(task, rank=rank)
        while True:
            task = with_retries(partial(self.task, task))
            if task.ended_at:
                raise TideError(f"Task {task.id} {task.state}. {task.reason}")
            on_look(task)
            if task.state == "running":
                try:
                    found = self.access(task, rank=rank, local_port=local_port)
                except Conflict:
                    if self.task(task).state == "running":
                        raise
                else:
                    if found.url or task.kind != "notebook":
                        return found
            time.sleep(POLL_S)

    def extend_task(self, task: Task | int | str, by: timedelta = timedelta(hours=1)) -> Task:
        """Let a shell or notebook run for longer. A Conflict says what is in the way."""
        body = {"seconds": math.ceil(by.total_seconds())}
        return Task.read(self._http.send("POST", f"tasks/{self._task_id(task)}/extend", body))

    def keep_alive(self, task: Task | int | str) -> Task:
        """Tie a shell to this program: from now on it is stopped when 90 s pass without this call."""
        return self._act_on_task(task, "keep-alive")
