from typing import Any

from django.db.models import QuerySet
from django_filters.rest_framework import CharFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from scheduling.core import default_projects
from scheduling.errors import Invalid
from scheduling.models import Group, Project, User
from scheduling.models.project import ProjectRole
from scheduling.models.user import MAX_FULL_NAME
from scheduling.services.admin import projects
from tide.accounts.services import users
from tide.api.base.fields import Flag, Gpus, Input, Output, Text
from tide.api.base.views import Collection, post_action
from tide.api.resources.classes import ClassActions


class GroupOut(Output):
    class Meta:
        model = Group
        fields = ["id", "name", "weight", "gpu_quota", "monthly_gpu_hours"]


class ProjectOut(Output):
    group = serializers.CharField(source="group.name")
    members: Any = serializers.SlugRelatedField(slug_field="username", many=True, read_only=True)
    students: Any = serializers.SlugRelatedField(
        slug_field="username", many=True, read_only=True, help_text="Those members who have only this role."
    )
    student_gpus = serializers.FloatField(help_text="Each one's share of a reservation. 0 is no limit.")

    class Meta:
        model = Project
        fields = ["id", "name", "group", "members", "students", "student_gpus"]


class UserOut(Output):
    full_name = serializers.CharField(read_only=True)
    is_admin = serializers.BooleanField(source="is_superuser")
    group = serializers.SerializerMethodField()
    approves: Any = serializers.SlugRelatedField(
        source="approverships", slug_field="pool_id", many=True, read_only=True
    )
    projects: Any = serializers.SlugRelatedField(slug_field="name", many=True, read_only=True)

    class Meta:
        model = User
        fields = [
            "id",
            "username",
            "full_name",
            "is_active",
            "is_admin",
            "group",
            "approves",
            "projects",
            "time_zone",
        ]

    def get_group(self, user: User) -> str:
        return user.profile.group.name if hasattr(user, "profile") else "default"


class Me(UserOut):
    projects = serializers.SerializerMethodField(help_text="The default one is first.")
    default_project = serializers.SerializerMethodField(
        help_text="For work that names none. A personal project is created by its first use."
    )

    class Meta(UserOut.Meta):
        fields = [*UserOut.Meta.fields, "default_project"]

    def get_projects(self, user: User) -> list[str]:
        """Older clients submit tasks to the first, so the default leads even before it is created."""
        names = [project.name for project in user.projects.all()]
        return list(dict.fromkeys([self.get_default_project(user), *names])) if names else []

    def get_default_project(self, user: User) -> str:
        return default_projects.name_for(user)


class DefaultChoice(Input):
    pinned = Flag(default=True, help_text="If false, the next project that the caller names replaces it.")


class UserChanges(Input):
    full_name = Text(MAX_FULL_NAME, allow_blank=True)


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


class Users(Collection):
    """Accounts and their roles. Only admins see others'."""

    queryset = User.objects.select_related("profile__group").prefetch_related("approverships", "projects")
    serializer_class = UserOut
    filterset_fields = ["username", "is_active"]

    def get_queryset(self) -> QuerySet[User]:
        rows = super().get_queryset().order_by("username")
        return rows if self.rights.is_admin else rows.filter(pk=self.user.pk)

    @extend_schema(request=UserChanges)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change a full name: one's own, or as an admin anyone's."""
        person = self.get_object()
        users.set_full_name(person, self.body(UserChanges)["full_name"], by=self.user)
        return self.show(self.get_object())

    @action(detail=False, serializer_class=Me)
    def me(self, request: Request) -> Response:
        """The caller."""
        return self.show(self.get_queryset().get(pk=self.user.pk))


class Groups(Collection):
    """Departments or teams, with their weights, quotas and budgets."""

    queryset = Group.objects.all()
    serializer_class = GroupOut
    filterset_fields = ["name"]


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
        project = self.get_object()
        projects.set_default(self.user, project, **self.body(DefaultChoice))
        return self.show(project)

    def _project_and_person(self, shape: type[Member]) -> tuple[Project, User]:
        project = self.get_object()
        projects.require_member(self.user, project, "change its members")
        name = self.body(shape)["username"]
        if (person := User.objects.filter(username=name).first()) is None:
            raise Invalid.at("username", f"There is no user {name!r}.")
        return project, person
