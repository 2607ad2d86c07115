from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from hardware.models.named import Named
from scheduling.models.gpus import GpusField
from scheduling.models.group import Group


class ProjectRole(models.TextChoices):
    MEMBER = "member", _("Member")
    STUDENT = "student", _("Student")  # runs tasks inside its reservations, and sees only their own


class Project(Named):
    """People who share reservations. Its group is charged for their work."""

    group = models.ForeignKey(Group, models.PROTECT, verbose_name=_("group"), related_name="projects")
    members = models.ManyToManyField(
        settings.AUTH_USER_MODEL, verbose_name=_("members"), related_name="projects", blank=True
    )
    # Each of them is also one of the `members`.
    students = models.ManyToManyField(
        settings.AUTH_USER_MODEL, verbose_name=_("students"), related_name="classes", blank=True
    )
    student_gpus = GpusField(
        _("GPUs for each student"),
        default=0,
        db_column="student_gpu_parts",
        help_text=_("The most that a student's tasks hold at once in a reservation. 0 sets no limit."),
    )

    class Meta(Named.Meta):
        verbose_name, verbose_name_plural = _("project"), _("projects")

    @property
    def is_class(self) -> bool:
        return self.student_gpus > 0

    def get_absolute_url(self) -> str:
        return f"/people/projects/{self.pk}/"


class DefaultProject(models.Model):
    """Where a person's work goes when it names no project. Only their own actions write it."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    pinned = models.BooleanField(default=False)  # otherwise it follows the project that they last named

    def __str__(self) -> str:
        return f"the default project of {self.user}"
