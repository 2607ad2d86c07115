from django.conf import settings
from django.db import models
from django.utils import timezone


class WhatIf(models.Model):
    """An admin's question of how the last days would have gone with some changes, and its answer."""

    asked_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    days = models.PositiveSmallIntegerField()
    copies = models.PositiveSmallIntegerField()
    variants = models.JSONField()  # each a list of `replay.variants.Change`
    percent = models.PositiveSmallIntegerField(null=True)  # null until a worker takes it up
    answer = models.JSONField(null=True)  # a `replay.comparison.Comparison`
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"what-if {self.pk}"

    @property
    def is_open(self) -> bool:
        return self.answer is None and not self.error
