"""The Celery application. Its jobs are in each app's `jobs` module."""

import os
from datetime import UTC, datetime
from typing import Any

from celery import Celery, signals
from kombu.transport import TRANSPORT_ALIASES

from scheduling.services import background

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tide.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # they would load every page into every worker
TRANSPORT_ALIASES["folder"] = "tide.broker:Transport"

app = Celery("tide")
app.set_default()
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(related_name="jobs")
app.conf.update(
    task_default_queue=background.ERRANDS,
    task_routes=[background.route],
    task_ignore_result=True,
    task_publish_retry=False,
    beat_scheduler="celery.beat:Scheduler",
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=0,  # with a limit, a thread pool stalls for seconds whenever it is reached
    worker_redirect_stdouts=False,
)


def schedule() -> dict[str, dict[str, Any]]:
    """What beat sends. Each job is due as soon as beat starts, so that restarts never put one off."""
    app.loader.import_default_modules()
    long_ago = datetime.fromtimestamp(0, UTC)
    return {
        name: {
            "task": name,
            "schedule": every_s,
            "last_run_at": long_ago,
            "options": {"expires": every_s + 5},
        }
        for name, every_s in background.PERIODS_S.items()
    }


@signals.setup_logging.connect
def keep_our_logging(**_: Any) -> None:
    """Celery replaces the logging settings unless this signal has a receiver."""
