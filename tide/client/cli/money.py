"""statement."""

from argparse import Namespace

from tide.client import Client
from tide.client.cli import output


def statement(given: Namespace) -> None:
    found = Client().statement(given.month, given.group)
    if given.json:
        return output.as_json(found.raw)
    if not found.lines:
        return output.say(f"{found.group} was charged nothing in {found.month}.")
    rows = (
        (each.project, each.pool, each.gpu_model, each.use, each.gpu_hours, each.per_gpu_hour, each.cost)
        for each in found.lines
    )
    output.table(("Project", "Pool", "Model", "For", "GPU-hours", "Price", "Cost"), rows)
    so_far = "" if found.is_final else " so far"
    return output.show(f"{found.group}, {found.month}{so_far}: {found.total:,} {found.currency}")
