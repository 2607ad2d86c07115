"""A receipt with its workings."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from hardware.phrases import Phrase
from scheduling.core.snapshots import moment
from scheduling.engine.carbon.receipts import Part
from scheduling.models import Receipt
from scheduling.services.carbon.statements import Lines, Statement
from tide.common.downloads import receipt_csv
from tide.pages.support import Request

# In each part. What is left out is added up in one row, and the CSV has it all.
MAX_RUNS, MAX_LINES = 50, 240
TITLES = {
    Part.RAN: (Phrase("As it ran"), Phrase("What it emitted")),
    Part.AT_HOME: (
        Phrase("At home, at the same times"),
        Phrase("What it would have emitted had it not moved"),
    ),
    Part.UNSHIFTED: (
        Phrase("Unshifted"),
        Phrase("At home, from when it first could have started, with no pause or restart"),
    ),
}


@require_safe
def show(request: Request, pk: int) -> HttpResponse:
    receipt = get_object_or_404(Receipt.objects.select_related("task", "reservation"), pk=pk)
    statement = Statement(receipt)
    context = {
        "receipt": receipt,
        "work": receipt.task or receipt.reservation,
        "has_hours": statement.has_hours,
        "restarts": statement.parts[Part.RAN].restarts,
        "parts": [_part(statement, part) for part in statement.parts],
    }
    return render(request, "carbon/receipt.html", context)


@require_safe
def export(request: Request, pk: int) -> HttpResponse:
    return receipt_csv(get_object_or_404(Receipt, pk=pk))


def _part(statement: Statement, part: Part) -> dict[str, Any]:
    runs, room = statement.parts[part].by_run(), MAX_LINES
    shown = []
    for found in runs[:MAX_RUNS]:
        run, lines = found.lines[0].run, found.lines[:room]
        room -= len(lines)
        shown.append(
            {
                "run": run,
                "site": statement.sites.get(run.site),
                "start": moment(run.start),
                "end": moment(run.end),
                "lines": [(moment(line.start), line) for line in lines],
                "rest": Lines(found.lines[len(lines) :]),
            }
        )
    title, lead = TITLES[part]
    rest = Lines([line for found in runs[MAX_RUNS:] for line in found.lines])
    return {"title": title, "lead": lead, "runs": shown, "rest": rest, "total": statement.parts[part]}
