"""One notice for a sweep: its runs' events are in their histories, and tell nobody."""

from scheduling.models import Event, EventKind, Task

OF_THE_SWEEP = {EventKind.SWEEP_FINISHED, EventKind.SWEEP_FAILED, EventKind.SWEEP_STOPPED}


def without_runs(events: list[Event]) -> list[Event]:
    """Only the first run to miss the deadline is reported, since that cannot wait for the sweep's end."""
    return [event for event in events if not (event.task and event.task.sweep_id) or _is_told(event)]


def _is_told(event: Event) -> bool:
    if event.task and event.kind == EventKind.TASK_MISSED_DEADLINE:
        late = Task.objects.filter(sweep=event.task.sweep_id, missed_deadline=True)
        return not late.exclude(pk=event.task.pk).exists()
    return event.kind in OF_THE_SWEEP
