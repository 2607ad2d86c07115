"""Sites, pools and policies. Only admins change them."""

from functools import cache
from typing import Any

from django.utils import timezone
from django_filters.rest_framework import CharFilter, ChoiceFilter, FilterSet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from hardware.models import Policy, Pool, Site
from scheduling.backends import registry
from scheduling.core import capacity
from scheduling.core.access import find_pool
from scheduling.models import Group
from scheduling.services.admin import pools
from scheduling.services.nodes import evictions
from tide.api.base.fields import (
    MAX_INTEGER,
    Flag,
    FreeGpus,
    ModelInput,
    Output,
    Text,
    WholeGpus,
    WithExactGpus,
    editable_fields,
    named,
    strings,
)
from tide.api.base.views import Collection


class SiteOut(Output):
    class Meta:
        model = Site
        fields = ["id", *editable_fields(Site), "pools"]


class SiteFields(ModelInput):
    class Meta:
        model = Site
        fields = editable_fields(Site)


class Sites(Collection):
    """Data centres."""

    queryset = Site.objects.prefetch_related("pools")
    serializer_class = SiteOut
    filterset_fields = ["name", "region"]

    @extend_schema(request=SiteFields, responses={201: SiteOut})
    def create(self, request: Request) -> Response:
        """Create a site."""
        return self.show(pools.save_site(self.user, None, self.body(SiteFields)), 201)

    @extend_schema(request=SiteFields)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the fields that are given."""
        return self.show(pools.save_site(self.user, self.get_object(), self.body(SiteFields, partial=True)))

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a site that has no pools."""
        pools.delete_site(self.user, self.get_object())
        return Response(status=204)


class PoolGpusOut(WithExactGpus):
    total = serializers.IntegerField()
    reserved = WholeGpus()
    running_tasks = WholeGpus(help_text="Outside reservations.")
    unavailable = WholeGpus()
    occupied = WholeGpus(help_text="Of the unavailable ones, those in use without a booking.")
    free = FreeGpus()


class PoolCapacityOut(serializers.Serializer):
    nodes = serializers.IntegerField()
    gpus = PoolGpusOut()
    gpu_models = strings(source="models")


class PoolOut(Output):
    site = serializers.CharField(source="site.name")
    backend = serializers.ChoiceField(registry.CHOICES, required=False)
    exempt_accounts = strings()
    runs_tasks = serializers.SerializerMethodField()
    runs_as_user = serializers.SerializerMethodField(help_text="Tasks run as their owner's Unix account.")
    groups = serializers.SerializerMethodField(help_text="It is limited to these, if there are any.")
    approvers = serializers.SerializerMethodField()
    now = serializers.SerializerMethodField()

    class Meta:
        model = Pool
        fields = ["id", *editable_fields(Pool)]

    def get_runs_tasks(self, pool: Pool) -> bool:
        return registry.capabilities(pool).runs_tasks

    def get_runs_as_user(self, pool: Pool) -> bool:
        return registry.capabilities(pool).runs_as_user

    def get_groups(self, pool: Pool) -> list[str]:
        return sorted(row.group.name for row in pool.access.all())

    def get_approvers(self, pool: Pool) -> list[str]:
        return sorted(row.user.username for row in pool.approvers.all())

    @extend_schema_field(PoolCapacityOut)
    def get_now(self, pool: Pool) -> dict[str, Any]:
        return PoolCapacityOut(self.context["capacity"]()[pool.pk]).data


class PoolFields(ModelInput):
    site = Text(help_text="Its name.")
    backend = serializers.ChoiceField(registry.CHOICES, required=False)
    exempt_accounts = serializers.ListField(child=Text(64), max_length=1000, required=False)
    groups = serializers.ListField(
        child=Text(), max_length=1000, required=False, help_text="Names. An empty list opens it to all."
    )

    class Meta:
        model = Pool
        fields = editable_fields(Pool)
        extra_kwargs = {
            "enforcement": {"help_text": "Only agents can warn or stop."},
            "session_image": {"help_text": "For shells and notebooks that name no image."},
            **{rule: {"max_value": MAX_INTEGER} for rule in pools.RULES},
        }

    def validate_site(self, name: str) -> Site:
        return named(Site, name, "site")


class PoolFilter(FilterSet):
    site = CharFilter("site__name")
    backend = ChoiceFilter(choices=registry.CHOICES)

    class Meta:
        model = Pool
        fields = ["name", "type", "status", "backend"]


class Pools(Collection):
    """Nodes at one site, booked under one set of rules, with their capacity and use now."""

    queryset = Pool.objects.select_related("site").prefetch_related("access__group", "approvers__user")
    serializer_class = PoolOut
    filterset_class = PoolFilter
    lookup_value_regex = "[^/]{1,100}"

    def get_serializer_context(self) -> dict[str, Any]:
        return {
            **super().get_serializer_context(),
            "capacity": cache(lambda: capacity.by_pool(timezone.now())),
        }

    @extend_schema(request=PoolFields, responses={201: PoolOut})
    def create(self, request: Request) -> Response:
        """Create a pool. Its id is made from its name, and never changes."""
        return self.show(self._save(None), 201)

    @extend_schema(request=PoolFields)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the fields that are given. Closing or limiting a pool stops new work only."""
        return self.show(self._save(self.get_object()))

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a pool that has no nodes and no history."""
        pools.delete_pool(self.user, self.get_object())
        return Response(status=204)

    def _save(self, pool: Pool | None) -> Pool:
        fields = self.body(PoolFields, partial=pool is not None)
        names = fields.pop("groups", None)
        groups = None if names is None else [named(Group, name, "groups") for name in names]
        return pools.save_pool(self.user, pool, fields, groups)


class PolicyOut(Output):
    class Meta:
        model = Policy
        fields = ["id", *editable_fields(Policy)]


class PolicyFields(ModelInput):
    pool = Text(help_text="Its id or name.")
    confirm_evictions = Flag(required=False, help_text=evictions.HELP)

    class Meta:
        model = Policy
        fields = editable_fields(Policy)
        extra_kwargs = {name: {"validators": ()} for name in ("label", "taint")}  # the service checks them

    def validate_pool(self, name: str) -> Pool:
        return find_pool(name)


class Policies(Collection):
    """A label and a taint that a pool puts on its nodes while enabled."""

    queryset = Policy.objects.all()
    serializer_class = PolicyOut
    filterset_fields = ["pool", "name", "enabled"]

    @extend_schema(request=PolicyFields, responses={201: PolicyOut})
    def create(self, request: Request) -> Response:
        """Create a policy."""
        return self.show(self._save(None), 201)

    @extend_schema(request=PolicyFields)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change the fields that are given."""
        return self.show(self._save(self.get_object()))

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a policy."""
        pools.delete_policy(self.user, self.get_object())
        return Response(status=204)

    def _save(self, policy: Policy | None) -> Policy:
        fields = self.body(PolicyFields, partial=policy is not None)
        confirmed = fields.pop("confirm_evictions", False)
        return pools.save_policy(self.user, policy, fields, confirm_evictions=confirmed)
