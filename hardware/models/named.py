from typing import Any, Self

from django.core.exceptions import ValidationError
from django.db import models

from hardware.names import is_one_line, name_key


class Named(models.Model):
    """Has a name that is shown as typed, and is unique after trimming and NFKC."""

    name = models.CharField(max_length=100)
    key = models.TextField(unique=True, editable=False)

    class Meta:
        abstract = True
        ordering = ["key"]

    def __str__(self) -> str:
        return self.name

    def save(self, **kwargs: Any) -> None:
        self.name, self.key = self.name.strip(), name_key(self.name)
        super().save(**kwargs)

    def clean(self) -> None:
        if not is_one_line(self.name):
            raise ValidationError({"name": "A name has no line breaks or control characters."})
        if (twin := self.named(self.name)) and twin.pk != self.pk:
            raise ValidationError({"name": f"There is already a {self._meta.verbose_name} called {twin}."})

    @classmethod
    def named(cls, name: str) -> Self | None:
        return cls._default_manager.filter(key=name_key(name)).first()
