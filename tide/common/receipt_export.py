from django.http import HttpResponse

from scheduling.models import Receipt
from scheduling.services.carbon.statements import Statement


def receipt_csv(receipt: Receipt) -> HttpResponse:
    work = f"task-{receipt.task_id}" if receipt.task_id else f"reservation-{receipt.reservation_id}"
    return HttpResponse(
        Statement(receipt).as_csv(),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="receipt-{work}.csv"'},
    )
