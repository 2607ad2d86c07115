"""The site's own Celery tasks."""

from django.conf import settings

from scheduling.services.background import job
from tide import shelf

job("uploads.sweep", every_s=600)(shelf.sweep)

if settings.TIDE_SAMPLE_DATA:
    from tide.demo import servers

    job("demo.report", every_s=30)(servers.report)
