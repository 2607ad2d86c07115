"""Labels and help texts never reach the database, so translating or rewording one needs no migration."""

from typing import Any

from django.db.migrations.autodetector import MigrationAutodetector
from django.db.models import Field

WORDS = ("verbose_name", "verbose_name_plural", "help_text")


class IgnoringWords(MigrationAutodetector):
    def deep_deconstruct(self, obj: Any) -> Any:
        if not isinstance(obj, Field):
            return super().deep_deconstruct(obj)
        path, args, options = super().deep_deconstruct(obj)
        return path, args, _without_words(options)

    def generate_altered_options(self) -> None:
        for model in (*self.from_state.models.values(), *self.to_state.models.values()):
            model.options = _without_words(model.options)
        super().generate_altered_options()


def _without_words(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in WORDS}
