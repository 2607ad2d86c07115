from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.core import default_projects, ledger
from scheduling.core.access import find_pool, profile_of, require_admin
from scheduling.engine.messages import Message
from scheduling.models import Group, User
from scheduling.models.user import MAX_FULL_NAME
from scheduling.services.admin import people
from tide.accounts import links
from tide.accounts.services import passwords, users
from tide.api.base.fields import Flag, Input, Output, Text, TimeZone, named, slugs
from tide.api.base.views import Collection, post_action

OWN_FIELDS = {"full_name", "time_zone"}  # that people may change for themselves


class UserOut(Output):
    full_name = serializers.CharField(read_only=True)
    is_admin = serializers.BooleanField(source="is_superuser")
    group = serializers.SerializerMethodField()
    trusted = serializers.SerializerMethodField(help_text="May run commands on local pools.")
    may_use_urgent = serializers.SerializerMethodField()
    approves = slugs("pool_id", source="approverships")
    projects = slugs("name")

    class Meta:
        model = User
        fields = ["id", "username", "email", "is_active", "time_zone"]

    def get_group(self, user: User) -> str:
        return user.profile.group.name if hasattr(user, "profile") else "default"

    def get_trusted(self, user: User) -> bool:
        return hasattr(user, "profile") and user.profile.trusted

    def get_may_use_urgent(self, user: User) -> bool:
        return hasattr(user, "profile") and user.profile.may_use_urgent


class Me(UserOut):
    projects = serializers.SerializerMethodField(help_text="The default one is first.")
    default_project = serializers.SerializerMethodField(
        help_text="For work that names none. A personal project is created by its first use."
    )

    def get_projects(self, user: User) -> list[str]:
        """Older clients submit tasks to the first, so the default leads even before it is created."""
        names = [project.name for project in user.projects.all()]
        return list(dict.fromkeys([self.get_default_project(user), *names])) if names else []

    def get_default_project(self, user: User) -> str:
        return default_projects.name_for(user)


class UserChanges(Input):
    full_name = Text(MAX_FULL_NAME, required=False)
    time_zone = TimeZone(64, required=False, allow_blank=False, help_text="Such as Europe/Berlin.")
    email = serializers.EmailField(max_length=254, required=False, allow_blank=True)
    group = Text(required=False, help_text="Its name.")
    approves = serializers.ListField(child=Text(), required=False, help_text="Pools' ids or names.")
    trusted = Flag(required=False, help_text="As good as being an admin.")
    may_use_urgent = Flag(required=False)
    is_admin = Flag(required=False)
    is_active = Flag(required=False, help_text="False ends their sessions, tokens and links.")


class NewUser(UserChanges):
    username = Text(150)
    password = Text(
        200,
        default=None,
        allow_blank=False,
        trim_whitespace=False,
        help_text="Without one, they need a password link.",
    )


class PasswordLink(serializers.Serializer):
    url = serializers.CharField(help_text="It works once, for 24 hours.")


class Users(Collection):
    """Accounts and their roles. Only admins see others'. Users are deactivated, never deleted."""

    queryset = User.objects.select_related("profile__group").prefetch_related("approverships", "projects")
    serializer_class = UserOut
    filterset_fields = ["username", "is_active"]

    def get_queryset(self) -> QuerySet[User]:
        rows = super().get_queryset().order_by("username")
        return rows if self.rights.is_admin else rows.filter(pk=self.user.pk)

    @extend_schema(request=NewUser, responses={201: UserOut})
    def create(self, request: Request) -> Response:
        """For admins."""
        require_admin(self.user, Phrase("add a user"))
        body = self.body(NewUser)
        about = {name: body.pop(name) for name in ("email", "full_name") if name in body}
        person = users.draft(body.pop("username"), body.pop("password"), **about)
        person.time_zone = body.pop("time_zone", person.time_zone)
        with ledger.locked():
            users.add(person, how=Message("through_api", admin=self.user))
            self._change(person, body)
        return self.show(self.get_queryset().get(pk=person.pk), 201)

    @extend_schema(request=UserChanges)
    def partial_update(self, request: Request, pk: str) -> Response:
        """People change their own name and time zone, and admins anything of anyone's."""
        changes = self.body(UserChanges)
        if others := changes.keys() - OWN_FIELDS:
            require_admin(self.user, Phrase("change {field} here", field=min(others)))
        with ledger.locked():
            self._change(self.get_object(), changes)
        return self.show(self.get_object())

    @post_action(responses=PasswordLink)
    def password_link(self, request: Request, pk: str) -> Response:
        """For admins: a link with which they choose a password."""
        require_admin(self.user, Phrase("make a password link"))
        return Response(
            {"url": links.absolute(request, passwords.reset_path(self.get_object(), by=self.user))}
        )

    @action(detail=False, serializer_class=Me)
    def me(self, request: Request) -> Response:
        """The caller."""
        return self.show(self.get_queryset().get(pk=self.user.pk))

    def _change(self, person: User, changes: dict[str, Any]) -> None:
        by, given = self.user, changes.get
        Group.default()  # which is created by its first use
        group = named(Group, changes["group"], "group") if "group" in changes else profile_of(person).group
        if "full_name" in changes:
            users.set_full_name(person, changes["full_name"], by=by)
        users.set_profile(
            person, time_zone=given("time_zone", person.time_zone), email=given("email", person.email), by=by
        )
        people.set_rights(
            person, by=by, group=group, trusted=given("trusted"), may_use_urgent=given("may_use_urgent")
        )
        if "approves" in changes:
            people.set_approverships(
                person, {find_pool(name, "approves") for name in changes["approves"]}, by=by
            )
        if "is_admin" in changes:
            users.set_admin(person, changes["is_admin"], by=by)
        if "is_active" in changes:
            (users.reactivate if changes["is_active"] else users.deactivate)(person, by=by)
