"""What admins can change for every site: the planner's rules, and the rated power of boards."""

from typing import NamedTuple

from django.db.models import Count

from hardware.grid import store
from hardware.grid.gpu_power import COMMON_BOARDS, Rating, words_of
from hardware.models import BoardPower, Gpu, Node
from hardware.phrases import Phrase
from scheduling.core import access, events, ledger
from scheduling.core.snapshots.carbon import deferrable_tasks
from scheduling.core.validation import validate
from scheduling.engine.messages import Message
from scheduling.errors import Invalid, NotFound
from scheduling.models import Deferral, EventKind, Scheduler, Task, User
from scheduling.services.carbon.sources import record_change

OPTION_NAMES = {
    "carbon_advise_only": Phrase("carbon advise only"),
    "carbon_across_bases": Phrase("carbon across bases"),
    "carbon_min_gain_pct": Phrase("carbon min gain pct"),
    "carbon_min_gain_grams": Phrase("carbon min gain grams"),
    "carbon_urgent_room_pct": Phrase("carbon urgent room pct"),
}
OPTIONS = tuple(OPTION_NAMES)


def set_options(user: User | None, **changes: float) -> None:
    """Change any of `OPTIONS`, which are fields of the scheduler."""
    access.require_admin(user, Phrase("change how work is shifted"))
    if unknown := changes.keys() - set(OPTIONS):
        raise Invalid.at(min(unknown), Phrase("There is no such option."))
    with ledger.locked() as now:
        scheduler = Scheduler.get()
        changes = {name: value for name, value in changes.items() if getattr(scheduler, name) != value}
        for name, value in changes.items():
            setattr(scheduler, name, value)
        validate(scheduler, validate_unique=False)
        if changes:
            Scheduler.set(carbon_changed_at=now, **changes)
            listed = [
                Message("option_value", option=OPTION_NAMES[name], value=value)
                for name, value in changes.items()
            ]
            events.record(EventKind.SETTINGS_CHANGED, None, Message("options_set", listed=listed), by=user)
        if changes.get("carbon_advise_only"):
            _cancel_deferrals(user)


def _cancel_deferrals(user: User | None) -> None:
    """The plans that bind waiting or running tasks become advice."""
    binding = Deferral.objects.filter(task__in=deferrable_tasks(), site__isnull=False, advisory=False)
    message = Message("plan_now_advice")
    tasks = Task.objects.filter(deferral__in=binding).only("pool", "project")
    events.record_all(
        [events.draft(EventKind.TASK_DEFERRAL_CHANGED, task, message, by=user) for task in tasks]
    )
    binding.update(advisory=True)


class PowerRating(NamedTuple):
    name: str
    watts: float
    built_in_watts: float | None
    edited: bool


def boards() -> list[PowerRating]:
    """The whole table: built-in rows, as edited, and the admins' own."""
    table = {words_of(name): PowerRating(name, watts, watts, False) for name, watts in COMMON_BOARDS.items()}
    for row in BoardPower.objects.all():
        built_in = table.get(words_of(row.name))
        table[words_of(row.name)] = PowerRating(
            row.name, row.watts, built_in.watts if built_in else None, True
        )
    return sorted(table.values(), key=lambda board: board.name.casefold())


class FleetModel(NamedTuple):
    model: str
    gpus: int
    rating: Rating


def fleet_models() -> list[FleetModel]:
    """Each GPU model in the fleet and the power that it is counted at. No `rating.board` means a guess."""
    table, gpus = store.power_table(), Gpu.objects.exclude(node__state=Node.State.RETIRED)
    counts = gpus.order_by("model").values_list("model").annotate(count=Count("id"))
    return [FleetModel(model, count, table.rating(model)) for model, count in counts]


def set_board(user: User | None, name: str, watts: float) -> None:
    """Receipts that exist keep the power that they were issued with."""
    access.require_admin(user, Phrase("change a board's power"))
    if not words_of(name):
        raise Invalid.at("name", Phrase("Name a model, such as A100 PCIe."))
    with ledger.locked():
        row = edited_board(name) or BoardPower(name=name.strip())
        row.watts = watts
        validate(row, validate_unique=False)
        row.save()
        record_change(Message("power_rated", model=row, watts=row.watts), user)


def reset_board(user: User, name: str) -> None:
    """Back to the built-in figure, or out of the table if there is none."""
    access.require_admin(user, Phrase("change a board's power"))
    with ledger.locked():
        if not (row := edited_board(name)):
            raise NotFound(Phrase("No admin has set the power of {name}.", name=name))
        row.delete()
        record_change(Message("power_removed", model=row), user)


def edited_board(name: str) -> BoardPower | None:
    return next((row for row in BoardPower.objects.all() if words_of(row.name) == words_of(name)), None)
