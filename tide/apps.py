from importlib import import_module

from django.apps import AppConfig


class TideConfig(AppConfig):
    name = "tide"

    def ready(self) -> None:
        # Not in the package's __init__, which the client imports too.
        import_module("tide.celery")
