"""A project's students, join links and notebooks."""

import calendar
from datetime import time
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.models.project import ProjectRole
from scheduling.services.admin import classes, projects
from scheduling.services.tasks import seats
from tide.accounts import links
from tide.accounts.models import Invitation
from tide.accounts.services import join_links
from tide.api.base.fields import Input, Output, Text, Whole, strings
from tide.api.base.views import Resource, get_action, post_action
from tide.api.resources.reservations.outputs import DateOut

WEEKDAYS = [name.lower() for name in calendar.day_name]


class NewClass(Input):
    name = Text()
    pool = Text()
    seats = Whole(1, classes.MAX_SEATS)
    gpus = Whole(1, classes.MAX_SEATS, help_text="For all the seats, which share them equally.")
    weekday = serializers.ChoiceField(WEEKDAYS)
    start = Text(8, help_text="Such as 14:00, in the caller's zone.")
    end = Text(8)
    weeks = Whole(1, default=classes.USUAL_WEEKS)
    not_before = serializers.DateField(default=None)

    def validate_weekday(self, name: str) -> int:
        return WEEKDAYS.index(name)

    def validate_start(self, text: str) -> time:
        return serializers.TimeField().to_internal_value(text)

    validate_end = validate_start


class ClassOut(serializers.Serializer):
    project = serializers.IntegerField(source="project.pk")
    series = serializers.IntegerField(source="repeats.series.pk")
    dates = DateOut(many=True, source="repeats.dates")


class Roster(Input):
    roster = serializers.ListField(
        child=Text(1000),
        max_length=classes.MAX_SEATS,
        help_text="User names. Admins and approvers may also give e-mail addresses.",
    )


class EnrolledOut(serializers.Serializer):
    added = strings()
    present = strings(help_text="They had joined already, and keep their role.")
    unknown = strings(help_text="No single active account matches these.")


class SeatOut(serializers.Serializer):
    student = serializers.CharField(source="student.username")
    is_running = serializers.BooleanField()
    tasks: Any = serializers.PrimaryKeyRelatedField(
        many=True, read_only=True, pk_field=serializers.IntegerField(), help_text="Running or waiting."
    )
    obstacle = serializers.CharField(help_text="no_account or untrusted, if they could run nothing.")
    has_left = serializers.BooleanField(help_text="They are listed until their tasks end.")


class NewJoinLink(Input):
    uses = Whole(1, classes.MAX_SEATS)
    days = Whole(1, join_links.MAX_DAYS, default=join_links.USUAL_DAYS)
    role = serializers.ChoiceField(ProjectRole.values, default=ProjectRole.STUDENT.value)


class JoinLinkOut(Output):
    role = serializers.CharField()

    class Meta:
        model = Invitation
        fields = ["id", "uses_left", "expires_at", "creates_accounts"]


class MadeJoinLinkOut(JoinLinkOut):
    url = serializers.CharField(help_text="Shown only now.")


class LinkChoice(Input):
    id = Whole(1)


class Secret(Input):
    link = Text(500, help_text="A join link, or its last part.")


class OpenedOut(serializers.Serializer):
    task = serializers.IntegerField(source="pk")


class ClassActions(Resource):
    @post_action(NewClass, {201: ClassOut}, detail=False)
    def set_up_class(self, request: Request) -> Response:
        """Create a project with a share for each student, and request its weekly reservation."""
        project, repeats = classes.set_up(self.user, classes.ClassSpec(**self.body(NewClass)))
        return Response(ClassOut({"project": project, "repeats": repeats}).data, 201)

    @post_action(Roster, EnrolledOut)
    def add_students(self, request: Request, pk: str) -> Response:
        """For full members, and admins."""
        roster = "\n".join(self.body(Roster)["roster"])
        return Response(EnrolledOut(classes.add_students(self.get_object(), roster, by=self.user)).data)

    @get_action(responses=SeatOut(many=True))
    def seats(self, request: Request, pk: str) -> Response:
        """For full members, and admins: each student, and what they are running."""
        projects.require_member(self.user, project := self.get_object(), Phrase("see its seats"))
        return self.show_page(SeatOut, seats.of_project(project))

    @post_action(None, OpenedOut)
    def open_notebook(self, request: Request, pk: str) -> Response:
        """The caller's notebook in the project's present reservation, which is started if they have none."""
        return Response(OpenedOut(seats.open_notebook(self.user, self.get_object())).data)

    @get_action(responses=JoinLinkOut(many=True))
    def join_links(self, request: Request, pk: str) -> Response:
        """For full members, and admins: those that work."""
        projects.require_member(self.user, project := self.get_object(), Phrase("see its join links"))
        return self.show_page(JoinLinkOut, join_links.of(project))

    @post_action(NewJoinLink, {201: MadeJoinLinkOut})
    def make_join_link(self, request: Request, pk: str) -> Response:
        """For full members, and admins. There is at most one for each role."""
        link, secret = join_links.make(self.get_object(), by=self.user, **self.body(NewJoinLink))
        return Response({**JoinLinkOut(link).data, "url": links.invitation(request, secret)}, 201)

    @post_action(LinkChoice)
    def revoke_join_link(self, request: Request, pk: str) -> Response:
        """For full members, and admins. Those who have joined stay."""
        join_links.revoke(self.get_object(), self.body(LinkChoice)["id"], by=self.user)
        return self.show(self.get_object())

    @post_action(Secret, detail=False)
    def join(self, request: Request) -> Response:
        """Join the project of a join link."""
        secret = self.body(Secret)["link"].rstrip("/").rpartition("/")[2]
        return self.show(join_links.join(secret, self.user))
