from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.core import ledger
from scheduling.core.access import require_admin
from scheduling.models import Group
from scheduling.services.admin import groups
from scheduling.services.reports import statements
from tide.api.base.fields import ModelInput, Output, editable_fields
from tide.api.base.views import Collection, get_action
from tide.api.resources.money import StatementOut, StatementQuery


class GroupOut(Output):
    class Meta:
        model = Group
        fields = ["id", *editable_fields(Group)]


class GroupIn(ModelInput):
    class Meta:
        model = Group
        fields = editable_fields(Group)
        extra_kwargs = {name: {"max_value": groups.MAX_VALUE} for name in fields if name != "name"}


class Groups(Collection):
    """Departments or teams, with their weights, quotas and budgets."""

    queryset = Group.objects.all()
    serializer_class = GroupOut
    filterset_fields = ["name"]

    @extend_schema(request=GroupIn, responses={201: GroupOut})
    def create(self, request: Request) -> Response:
        """For admins."""
        require_admin(self.user, Phrase("change groups"))
        return self.show(groups.save(Group(), by=self.user, **self.body(GroupIn)), 201)

    @extend_schema(request=GroupIn)
    def partial_update(self, request: Request, pk: str) -> Response:
        """For admins. A lower limit takes nothing back."""
        require_admin(self.user, Phrase("change groups"))
        changes = self.body(GroupIn, partial=True)
        with ledger.locked():
            group = groups.save(self.get_object(), by=self.user, **changes)
        return self.show(group)

    def destroy(self, request: Request, pk: str) -> Response:
        """For admins: delete a group that has no people, projects or history."""
        groups.delete(self.get_object(), by=self.user)
        return Response(status=204)

    @get_action(StatementQuery, StatementOut)
    def statement(self, request: Request, pk: str) -> Response:
        """For admins and the group's people: what a month cost, up to this moment."""
        found = statements.statement(self.user, self.get_object(), **self.query(StatementQuery))
        return Response(StatementOut(found).data)
