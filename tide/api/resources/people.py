from django_filters.rest_framework import CharFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.errors import Invalid
from scheduling.models import Project, User
from scheduling.models.project import ProjectRole
from scheduling.services.admin import projects
from tide.api.base.fields import Flag, Gpus, Input, Output, Text, slugs
from tide.api.base.views import Collection, post_action
from tide.api.resources.classes import ClassActions


class ProjectOut(Output):
    group = serializers.CharField(source="group.name")
    members = slugs("username")
    students = slugs("username", help_text="Those members who have only this role.")
    student_gpus = serializers.FloatField(help_text="Each one's share of a reservation. 0 is no limit.")

    class Meta:
        model = Project
        fields = ["id", "name"]


class DefaultChoice(Input):
    pinned = Flag(default=True, help_text="If false, the next project that the caller names replaces it.")


class Member(Input):
    username = Text(150)


class NewMember(Member):
    role = serializers.ChoiceField(
        ProjectRole.values, required=False, help_text="By default the one that they have, or else member."
    )


class ProjectChanges(Input):
    student_gpus = Gpus()


class NewProject(Input):
    name = Text()


class ProjectFilter(FilterSet):
    group = CharFilter("group__name")
    member = CharFilter("members__username")

    class Meta:
        model = Project
        fields = ["name"]


class Projects(ClassActions, Collection):
    """People who share reservations."""

    queryset = Project.objects.select_related("group").prefetch_related("members", "students")
    serializer_class = ProjectOut
    filterset_class = ProjectFilter

    @extend_schema(request=NewProject, responses={201: ProjectOut})
    def create(self, request: Request) -> Response:
        """Create a project in the caller's group, with the caller as its member."""
        return self.show(projects.create(self.body(NewProject)["name"], by=self.user), 201)

    @extend_schema(request=ProjectChanges)
    def partial_update(self, request: Request, pk: str) -> Response:
        """For the project's full members, and admins."""
        project = self.get_object()
        projects.change(project, by=self.user, **self.body(ProjectChanges))
        return self.show(project)

    @post_action(NewMember)
    def add_member(self, request: Request, pk: str) -> Response:
        """For the project's full members, and admins. It also changes a member's role."""
        project, person = self._project_and_person(NewMember)
        role = self.body(NewMember).get("role") or projects.role_of(person, project) or ProjectRole.MEMBER
        projects.add_member(project, person, by=self.user, role=role)
        return self.show(self.get_object())

    @post_action(Member)
    def remove_member(self, request: Request, pk: str) -> Response:
        """For the project's members, and admins."""
        projects.remove_member(*self._project_and_person(Member), by=self.user)
        return self.show(self.get_object())

    @post_action(DefaultChoice)
    def make_default(self, request: Request, pk: str) -> Response:
        """Send the caller's work here when it names no project. For the project's members."""
        return self.act(projects.set_default, **self.body(DefaultChoice))

    def _project_and_person(self, shape: type[Member]) -> tuple[Project, User]:
        project = self.get_object()
        projects.require_member(self.user, project, Phrase("change its members"))
        name = self.body(shape)["username"]
        if (person := User.objects.filter(username=name).first()) is None:
            raise Invalid.at("username", Phrase("There is no user {name!r}.", name=name))
        return project, person
