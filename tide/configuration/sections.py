"""What the file holds. A new field of one of these models becomes a setting by itself."""

import dataclasses
from collections.abc import Iterable
from datetime import date
from typing import Any

from django.utils import timezone

from hardware.errors import quoted
from hardware.models import BoardPower, CarbonSource, Policy, Pool, Site
from hardware.names import DEFAULT_SITE, caseless
from scheduling.engine.messages import Message
from scheduling.errors import Invalid
from scheduling.models import Cluster, ClusterPool, Group, Price, Scheduler, User, Webhook
from scheduling.models.price import ANY_MODEL
from scheduling.models.scheduler import POLICY_FIELDS
from scheduling.services.admin import cluster_setup, groups, people, pools, prices
from scheduling.services.carbon import options, sources
from scheduling.services.notifications import channels
from scheduling.services.queue import controls
from tide.accounts.services import users
from tide.configuration.section import Names, Section, Values


def _existing(model: Any, name: str, field: str = "") -> Any:
    if row := (Pool.find(name) if model is Pool else model.named(name)):
        return row
    kind = model._meta.verbose_name
    raise Invalid.at(field or kind, f"There is no {kind} {quoted(name)}. Add it under `{kind}s`.")


def _with_name(names: Names, row: Any, values: Values) -> Values:
    """Only a new row takes its name from the file, so an existing one keeps its spelling."""
    return values if row else {"name": names[-1], **values}


class Sites(Section):
    key, model = "sites", Site

    def save(self, names: Names, row: Site | None, values: Values) -> None:
        pools.save_site(None, row, _with_name(names, row, values))


class CarbonSources(Section):
    key, model, levels = "carbon_sources", CarbonSource, ("site",)
    only = [each.name for each in dataclasses.fields(sources.SourceSpec)]

    def find(self, *names: str) -> CarbonSource | None:
        return CarbonSource.objects.filter(site=_existing(Site, *names)).first()

    def save(self, names: Names, row: CarbonSource | None, values: Values) -> None:
        sources.configure(None, _existing(Site, *names), sources.SourceSpec(**values))


class Groups(Section):
    key, model = "groups", Group

    def rows(self) -> Iterable[Group]:
        Group.default()  # which every installation has, though only its first use creates it
        return super().rows()

    def save(self, names: Names, row: Group | None, values: Values) -> None:
        groups.save(row or Group(), by=None, **_with_name(names, row, values))


class Clusters(Section):
    key, model = "clusters", Cluster
    left_out = {
        "observe_only": "An admin enforces a cluster on its page, which shows what that would change."
    }

    def save(self, names: Names, row: Cluster | None, values: Values) -> str | None:
        _existing(Site, values["site"])
        was_enforced = row and not row.observe_only
        fields = _with_name(names, row, values)
        saved = cluster_setup.save_cluster(None, row or Cluster(), confirm_evictions=True, **fields)
        if saved.observe_only and (was_enforced or not row):
            return "It is only observed, until an admin enforces it on its page."
        return None


class Pools(Section):
    key, model, lists, defaults = "pools", Pool, ("groups",), {"site": DEFAULT_SITE}

    def find(self, *names: str) -> Pool | None:
        return Pool.named(*names) or Pool.find(*names)

    def read(self, row: Pool) -> Values:
        return super().read(row) | {"groups": sorted(row.access.values_list("group__name", flat=True))}

    def save(self, names: Names, row: Pool | None, values: Values) -> None:
        if caseless(values["site"]) == DEFAULT_SITE and not Site.named(DEFAULT_SITE):
            pools.save_site(None, None, {"name": DEFAULT_SITE})
        values["site"] = _existing(Site, values["site"])
        limited_to = [_existing(Group, name, "groups") for name in values.pop("groups", ())]
        pools.save_pool(None, row, _with_name(names, row, values), limited_to)


class ClusterPools(Section):
    key, model, levels = "cluster_pools", ClusterPool, ("pool",)

    def find(self, *names: str) -> ClusterPool | None:
        return ClusterPool.objects.filter(pool=_existing(Pool, *names)).first()

    def save(self, names: Names, row: ClusterPool | None, values: Values) -> None:
        cluster = _existing(Cluster, values.pop("cluster"))
        cluster_setup.connect_pool(None, cluster, names[0], confirm_evictions=True, **values)


class Policies(Section):
    key, model, levels = "policies", Policy, ("pool", "name")

    def find(self, *names: str) -> Policy | None:
        return Policy.objects.filter(pool=_existing(Pool, names[0]), name=names[1]).first()

    def save(self, names: Names, row: Policy | None, values: Values) -> None:
        fields = {"pool": _existing(Pool, names[0]), **_with_name(names, row, values)}
        pools.save_policy(None, row, fields, confirm_evictions=True)


class Approvers(Section):
    key, model, levels, only, lists = "approvers", User, ("username",), (), ("pools",)

    def rows(self) -> Iterable[User]:
        return User.objects.filter(is_active=True, approverships__isnull=False).distinct()

    def find(self, *names: str) -> User | None:
        return User.objects.filter(username=User.normalize_username(*names)).first()

    def read(self, row: User) -> Values:
        return {"pools": sorted(row.approverships.values_list("pool__name", flat=True))}

    def save(self, names: Names, row: User | None, values: Values) -> str | None:
        approved = {_existing(Pool, name, "pools") for name in values.get("pools", ())}
        if not (row or approved):
            return None
        if row and not row.is_active:
            return "The account is deactivated, so it is left as it is."
        user = row or users.add(users.draft(names[0], None), how=Message("from_configuration"))
        people.set_approverships(user, approved, by=None)
        return None if row else "This is a new account. To sign in, it needs a password link from an admin."


class Prices(Section):
    key, model, levels, defaults = "prices", Price, ("pool", "gpu_model", "start"), {"currency": ""}

    def names(self, row: Price) -> Names:
        return row.pool.name, row.gpu_model or ANY_MODEL, row.start.isoformat()

    def find(self, *names: str) -> Price | None:
        return next(reversed(prices.versions(*self._identity(*names))), None)

    def read(self, row: Price) -> Values:
        return super().read(row) | {"per_gpu_hour": row.rate}

    def save(self, names: Names, row: Price | None, values: Values) -> str | None:
        price = prices.set_price(None, *self._identity(*names), **values)
        is_late = price.start < timezone.localdate(price.since, timezone.get_default_timezone())
        return (
            "Its first day has passed. It holds for no time before now." if is_late and price != row else None
        )

    def _identity(self, pool: str, model: str, day: str) -> tuple[Pool, str, date]:
        try:
            return _existing(Pool, pool), model, date.fromisoformat(day)
        except ValueError:
            raise Invalid(f"{quoted(day)} is not a first day such as 2030-01-31.") from None


class Webhooks(Section):
    key, model = "webhooks", Webhook

    def save(self, names: Names, row: Webhook | None, values: Values) -> None:
        pool = values.get("pool") and _existing(Pool, values["pool"])
        fields: Values = {"topics": [], **values, "pool": pool}
        channels.save_webhook(None, row, name=row.name if row else names[0], **fields)


class Boards(Section):
    key, model = "board_power", BoardPower

    def find(self, *names: str) -> BoardPower | None:
        return options.edited_board(*names)

    def save(self, names: Names, row: BoardPower | None, values: Values) -> None:
        options.set_board(None, names[0], **values)


class _OfScheduler(Section):
    model, levels = Scheduler, ()

    def rows(self) -> Iterable[Scheduler]:
        return [self.find()]

    def find(self, *names: str) -> Scheduler:
        return Scheduler.get()


class Queue(_OfScheduler):
    key, only = "queue", ("max_starting", *POLICY_FIELDS)

    def save(self, names: Names, row: Scheduler, values: Values) -> None:
        controls.limit_starting(None, values.pop("max_starting"))
        controls.set_policy(None, **values)


class Carbon(_OfScheduler):
    key, only = "carbon", options.OPTIONS

    def save(self, names: Names, row: Scheduler, values: Values) -> None:
        options.set_options(None, **{self.fields[key].name: value for key, value in values.items()})


# In the order in which they are applied: each may name what those before it hold.
SECTIONS: dict[str, Section] = {
    each.key: each
    for each in (
        *(Sites(), CarbonSources(), Groups(), Clusters(), Pools(), ClusterPools(), Policies()),
        *(Approvers(), Prices(), Webhooks(), Boards(), Queue(), Carbon()),
    )
}
