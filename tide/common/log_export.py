from django.http import StreamingHttpResponse

from scheduling.services.tasks.logs import Log


def log_file(log: Log) -> StreamingHttpResponse:
    name = f"task-{log.task.pk}-attempt-{log.attempt}-rank-{log.rank}.log"
    return StreamingHttpResponse(
        log.chunks(),
        content_type="text/plain; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )
