from django.conf import settings
from django.db import models

from hardware.models.named import Named
from scheduling.models.group import Group


class Project(Named):
    """People who share reservations. Its group is charged for their work."""

    group = models.ForeignKey(Group, models.PROTECT, related_name="projects")
    members = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="projects", blank=True)
