from typing import Any, Self

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.names import caseless, name_key, name_problem
from hardware.phrases import Phrase


class Named(models.Model):
    """Has a name that is shown as typed, and is unique after trimming and NFKC."""

    name = models.CharField(_("name"), max_length=100)
    key = models.TextField(unique=True, editable=False)

    ignores_case = False  # if so, older rows whose names differ only in case still go by their exact names

    class Meta:
        abstract = True
        ordering = ["key"]

    def __str__(self) -> str:
        return self.name

    def save(self, **kwargs: Any) -> None:
        self.name, self.key = self.name.strip(), name_key(self.name)
        super().save(**kwargs)

    def clean(self) -> None:
        if problem := name_problem(self.name):
            raise ValidationError({"name": problem})
        is_renamed = self.key != name_key(self.name)
        if is_renamed and (twin := self._among(type(self)._default_manager.exclude(pk=self.pk), self.name)):
            raise ValidationError(
                {
                    "name": Phrase(
                        "There is already a {kind} called {name}.", kind=self._meta.verbose_name, name=twin
                    )
                }
            )

    @classmethod
    def named(cls, name: str) -> Self | None:
        return cls._among(cls._default_manager.all(), name)

    @classmethod
    def _among(cls, rows: models.QuerySet[Self], name: str) -> Self | None:
        exact = rows.filter(key=name_key(name)).first()
        if exact or not cls.ignores_case:
            return exact
        # Not in the database, because SQLite ignores the case of ASCII letters only.
        return next((row for row in rows if caseless(row.key) == caseless(name)), None)
