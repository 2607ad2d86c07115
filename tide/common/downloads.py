"""The files that both a page and the API offer."""

from django.db.models import QuerySet
from django.http import HttpResponse, StreamingHttpResponse

from hardware.models import Node
from scheduling.models import Receipt
from scheduling.services.carbon.statements import Statement
from scheduling.services.nodes import export_nodes
from scheduling.services.tasks.logs import Log


def log_file(log: Log) -> StreamingHttpResponse:
    name = f"task-{log.task.pk}-attempt-{log.attempt}-rank-{log.rank}.log"
    return StreamingHttpResponse(log.chunks(), headers=_attachment(name, "text/plain"))


def nodes_csv(nodes: QuerySet[Node]) -> StreamingHttpResponse:
    return StreamingHttpResponse(export_nodes(nodes), headers=_attachment("nodes.csv", "text/csv"))


def receipt_csv(receipt: Receipt) -> HttpResponse:
    work = f"task-{receipt.task_id}" if receipt.task_id else f"reservation-{receipt.reservation_id}"
    return HttpResponse(Statement(receipt).as_csv(), headers=_attachment(f"receipt-{work}.csv", "text/csv"))


def _attachment(name: str, media_type: str) -> dict[str, str]:
    return {
        "Content-Type": f"{media_type}; charset=utf-8",
        "Content-Disposition": f'attachment; filename="{name}"',
    }
