"""Sweeps, and retrying what failed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from tide.client.errors import Invalid
from tide.client.records import Retried, Sweep, Task
from tide.client.tasks import POLL_S, Role, Tasks, changes


class Sweeps(Tasks):
    def submit_sweep(
        self,
        command: str | Sequence[str] | Sequence[Role],
        *,
        array: str | None = None,
        each: Sequence[str] | None = None,
        **options: Any,
    ) -> Sweep:
        """Run a command once for each index of an `array` such as "1-50%8", or once for `each` text.

        A run finds them in TIDE_INDEX and TIDE_ITEM. The other options are those of `submit`.
        """
        if not (array or each) or isinstance(each, str):
            raise Invalid('Give an array, such as "1-50%8", or a list of texts as `each`.')
        first = self.submit(command, array=array, each=each and list(each), **options)
        return self.sweep(first.raw["sweep"])

    def sweep(self, sweep: Sweep | int | str) -> Sweep:
        """As it is now, by its id or its name."""
        return Sweep.read(self._http.get(f"sweeps/{self._sweep_id(sweep)}"))

    def sweeps(
        self, *, mine: bool = True, past: bool = False, pool: str | None = None, limit: int | None = None
    ) -> list[Sweep]:
        """Your projects', or everyone's, newest first. With `past`, also those that have ended."""
        found = self._http.each("sweeps", limit, mine=mine or None, live=None if past else True, pool=pool)
        return [Sweep.read(each) for each in found]

    def runs(self, sweep: Sweep | int | str, *, states: Sequence[str] = ()) -> list[Task]:
        """By index."""
        found = self._http.each("tasks", sweep=self._sweep_id(sweep), state=states)
        return sorted(map(Task.read, found), key=lambda run: run.id)

    def named(self, name: str) -> Task | Sweep:
        """Your latest task or sweep of this name, or else your projects' latest."""
        found = self._find(name)
        return self.sweep(found["sweep"]) if found["sweep"] else self.task(found["task"])

    def stop_sweep(self, sweep: Sweep | int | str) -> Sweep:
        return Sweep.read(self._http.send("POST", f"sweeps/{self._sweep_id(sweep)}/stop", repeatable=True))

    def watch_sweep(self, sweep: Sweep | int | str) -> Iterator[Sweep]:
        """The sweep now, and after each change of its progress, until it has ended."""
        yield from changes(partial(self.sweep, self._sweep_id(sweep)), lambda whole: whole, 2 * POLL_S)

    def wait_sweep(self, sweep: Sweep | int | str) -> Sweep:
        *_, ended = self.watch_sweep(sweep)
        return ended

    def retry(
        self,
        work: Task | Sweep | int | str,
        *,
        failed_only: bool = False,
        captured_environment: Mapping[str, str] | None = None,
        umask: int | None = None,
    ) -> Retried:
        """Run again a task, or the runs of a sweep, that failed or were stopped. Followers come back too.

        The environment, as `surroundings` gives it, is used only if the task's own has been erased.
        """
        work = self.named(work) if isinstance(work, str) else work
        path = f"sweeps/{work.id}" if isinstance(work, Sweep) else f"tasks/{self._task_id(work)}"
        body = {"failed_only": failed_only, "captured_environment": captured_environment, "umask": umask}
        return Retried.read(self._http.send("POST", f"{path}/retry", body))

    def _sweep_id(self, sweep: Sweep | int | str) -> int:
        if not isinstance(sweep, str):
            return sweep.id if isinstance(sweep, Sweep) else int(sweep)
        if found := self._find(sweep)["sweep"]:
            return int(found)
        raise Invalid(f"{sweep} is a task, not a sweep.")
