from importlib import import_module

from django.apps import AppConfig
from django.db.backends.signals import connection_created

from tide import tuning


class TideConfig(AppConfig):
    name = "tide"

    def ready(self) -> None:
        # Not in the package's __init__, which the client imports too.
        import_module("tide.celery")
        import_module("tide.common.languages").connect()
        tuning.collect_garbage_seldom()
        connection_created.connect(tuning.plan_for_a_cached_database)
