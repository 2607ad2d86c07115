from django.db.models import QuerySet
from django_filters.rest_framework import CharFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.phrases import Phrase
from scheduling.core.access import require_admin
from scheduling.errors import Invalid
from scheduling.models import Login, User
from scheduling.models.login import MAX_NAME
from scheduling.services.sync import logins
from tide.api.base.fields import Flag, Input, Output, Text
from tide.api.base.views import Collection, post_action


class LoginOut(Output):
    user = serializers.CharField(source="user.username")
    node = serializers.CharField(source="proved_on.name", allow_null=True, help_text="Where it was proved.")
    shared_in = serializers.SerializerMethodField(help_text="The pool, if the link holds on all its nodes.")

    class Meta:
        model = Login
        fields = ["id", "name", "runs_tasks"]

    def get_shared_in(self, login: Login) -> str | None:
        return login.node.pool_id if login.node and login.node.pool.shared_accounts else None


class NewLogin(Input):
    name = Text(MAX_NAME)
    user = Text(150, help_text="A username.")
    runs_tasks = Flag(default=True, help_text="If false, the link only attributes use of GPUs to the user.")


class LinkSecret(Input):
    secret = Text(200, help_text="From the agent's socket, as `tidectl link` gets it.")


class LoginFilter(FilterSet):
    user = CharFilter("user__username")

    class Meta:
        model = Login
        fields = ["name", "runs_tasks"]


class Logins(Collection):
    """Links between Unix accounts on the machines and users. Only admins see others'."""

    queryset = Login.objects.select_related("user", "node__pool", "cluster")
    serializer_class = LoginOut
    filterset_class = LoginFilter

    def get_queryset(self) -> QuerySet[Login]:
        rows = super().get_queryset()
        return rows if self.rights.is_admin else rows.filter(user=self.user)

    @extend_schema(request=NewLogin, responses={201: LoginOut})
    def create(self, request: Request) -> Response:
        """For admins: link an account to a user, on every machine."""
        require_admin(self.user, Phrase("say whose a login name is"))
        body = self.body(NewLogin)
        if not (user := User.objects.filter(username=body["user"], is_active=True).first()):
            raise Invalid.at("user", Phrase("There is no active user {name!r}.", name=body["user"]))
        return self.show(logins.assign(self.user, body["name"], user, runs_tasks=body["runs_tasks"]), 201)

    @post_action(LinkSecret, {201: LoginOut}, detail=False)
    def link(self, request: Request) -> Response:
        """Link the account that the caller has just proved to a node's agent."""
        return self.show(logins.redeem(self.user, self.body(LinkSecret)["secret"]), 201)

    def destroy(self, request: Request, pk: str) -> Response:
        """No more tasks start as this account. Those that are running go on."""
        logins.remove(self.user, self.get_object().pk)
        return Response(status=204)
