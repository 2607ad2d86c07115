"""What work leaves behind: lines of its output, and its receipt."""

from __future__ import annotations

from tide.client.errors import NotFound
from tide.client.records import LogSearch, Reservation, Task
from tide.client.tasks import Tasks


class Results(Tasks):
    def search_logs(
        self, task: Task | int | str, text: str, *, rank: int = 0, attempt: int | None = None
    ) -> LogSearch:
        """The lines of one replica's output that contain `text` in any case, without their colours."""
        path = f"tasks/{self._task_id(task)}/logs/search"
        return LogSearch.read(self._http.get(path, text=text, rank=rank, attempt=attempt))

    def receipt_csv(self, work: Reservation | Task | int | str) -> str:
        """A carbon receipt with all its inputs, as CSV. A number or a name is a task's."""
        kind, pk = (
            ("reservation", work.id) if isinstance(work, Reservation) else ("task", self._task_id(work))
        )
        if not (receipt := self._http.get(f"{kind}s/{pk}")["receipt"]):
            raise NotFound(
                f"{kind.capitalize()} {pk} has no receipt. Work that has run gets one when it ends."
            )
        return self._http.get_csv(f"carbon/receipts/{receipt['id']}/export")
