"""The charts of GPUs' history, on the pages of nodes, reservations and tasks."""

from typing import Any

from django.http import HttpRequest
from django.utils.translation import pgettext_lazy

from hardware.models import Node
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.models import Task
from scheduling.models.reading import KEPT_FOR
from scheduling.services.sync.usage import history
from tide.common import formats
from tide.common.tones import PALETTE
from tide.pages.charts import Series, TimeChart
from tide.pages.support.responses import is_htmx

STEPS = {str(step_s): step_s for step_s in KEPT_FOR}
CHARTS = (  # the figure, its title, its unit, and how many of the figure make one unit
    ("utilisation_percent", Phrase("Utilisation"), "%", 1),
    ("memory_used_mib", pgettext_lazy("GPU", "Memory"), "GiB", 1024),
    ("watts", Phrase("Power"), "W", 1),
)


def card(request: HttpRequest, subject: history.Subject) -> dict[str, Any]:
    """The card refreshes itself, so it is left out of the more frequent refreshes of its page."""
    if is_htmx(request) and "step" not in request.GET:
        return {}
    asked = request.GET.get("step", "")
    found = history.of(subject, STEPS.get(asked))
    return {
        "history": found,
        "charts": [chart for each in CHARTS if (chart := _chart(found, *each))],
        "spans": [(step_s, formats.duration(KEPT_FOR[step_s])) for step_s in found.steps_s],
        "is_live": _is_live(subject),
        "path": request.path,
        "asked": STEPS.get(asked, ""),
    }


def _is_live(subject: history.Subject) -> bool:
    """Whether more readings may come."""
    if isinstance(subject, Node):
        return hasattr(subject, "report")
    has_ended = subject.ended_at if isinstance(subject, Task) else subject.closed_at
    return not has_ended and registry.capabilities(subject.pool).takes_reporters


def _chart(
    found: history.History, figure: str, title: object, unit: str, scale: int
) -> dict[str, Any] | None:
    several_nodes = len({gpu.node for gpu in found.gpus}) > 1
    lines = {
        f"{gpu.node_name if several_nodes else 'GPU'} {gpu.index}": gpu.means[figure] for gpu in found.gpus
    }
    if all(value is None for values in lines.values() for value in values):
        return None
    if len(lines) > len(PALETTE):
        name = Phrase("Mean of {count} GPUs", count=len(lines))
        lines = {name: list(map(history.mean_of, zip(*lines.values(), strict=True)))}
    series = [
        Series(name, [*(value and value / scale for value in values), None], area=len(lines) == 1)
        for name, values in lines.items()
    ]
    chart = TimeChart(
        title=str(title),
        unit=unit,
        times=found.times,
        series=series,
        height_px=96,
        axis_reaches=100 if unit == "%" else 0,
    )
    return {"chart": chart, "present": (present := found.present[figure]) and present / scale}
