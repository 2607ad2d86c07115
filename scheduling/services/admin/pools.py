"""Sites, pools and their policies."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from django.db.models import Model

from hardware.models import Node, Policy, Pool, Site
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.validation import validate
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid
from scheduling.models import Allocation, EventKind, Group, PoolAccess, TaskState, User
from scheduling.models.reservation import LIVE
from scheduling.services.admin import deletion
from scheduling.services.nodes import evictions
from scheduling.services.reservations import rules

RULES = (
    *("longest_reservation_hours", "horizon_days", "longest_task_hours"),
    *("gpus_per_person", "weekly_gpu_hours_per_person"),
    *("auto_approve_gpus", "auto_approve_hours", "idle_warn_minutes", "idle_release_minutes"),
)
ENFORCEMENT = ("enforcement", "stop_grace_minutes", "stop_only_when_wanted", "exempt_accounts")
SESSIONS = ("jupyter_command", "session_image", "trusted_network")
MAX_RULE = 100_000  # even as days, this can still be added to a date


def save_site(by: User | None, site: Site | None, fields: Mapping[str, Any]) -> Site:
    """Create a site, or change these fields of one."""
    require_admin(by, Phrase("change sites"))
    with ledger.locked():
        row = Site.objects.get(pk=site.pk) if site else Site()
        changed = _set(row, fields)
        validate(row, exclude=["key"])
        row.save()
        _record(by, None, Message("the_site", name=row), changed, is_new=not site)
    return row


def delete_site(by: User, site: Site) -> str:
    require_admin(by, Phrase("delete a site"))
    with ledger.locked():
        if any(rows.exists() for rows in (site.pools, site.clusters, site.slurm_clusters, site.receipts)):
            raise Conflict(
                Phrase("{site} has pools, clusters or a history, so it cannot be deleted.", site=site)
            )
        return deletion.delete(site, EventKind.POOL_CHANGED, by)


def save_pool(
    by: User | None, pool: Pool | None, fields: Mapping[str, Any], groups: Iterable[Group] | None = None
) -> Pool:
    """Create a pool, or change these fields of one. `groups` limits it to them; an empty list opens it.

    Closing or limiting a pool stops new work only: approved reservations are kept.
    """
    require_admin(by, Phrase("change pools"))
    with ledger.locked() as now:
        row = Pool.objects.get(pk=pool.pk) if pool else Pool()
        cluster = registry.setup_of(row).cluster if pool else None
        changed = _set(row, fields)
        registry.prepare(row)
        validate(row, exclude=["id", "key"])
        _check_rules(row, changed)
        _check_enforcement(row)
        _check_sessions(row)
        if row.gpu_sharing and not registry.capabilities(row).shares_gpus:
            raise Invalid.at(
                "gpu_sharing", Phrase("A {backend} pool can give out only whole GPUs.", backend=row.backend)
            )
        if pool and "gpu_sharing" in changed and not row.gpu_sharing:
            _require_no_shared_seats(row)
        if pool and "gpu_sharing" in changed and row.gpu_sharing:
            _require_no_whole_seats_on_time_slices(row)
        if (twin := Pool.find(row.name)) and twin.pk != row.pk:
            raise Invalid.at("name", Phrase("{name} is the id of the pool {twin}.", name=row.name, twin=twin))
        if cluster and {"backend", "site"} & changed.keys():
            raise Conflict(
                Phrase(
                    "{pool} is part of the cluster {cluster}. Disconnect it first.", pool=row, cluster=cluster
                )
            )
        if pool and {"backend", "host"} & changed.keys():
            _require_no_tasks(row)
        if pool and "site" in changed and Allocation.objects.filter(pool=row, start__lt=now).exists():
            raise Conflict(
                Phrase(
                    "The past use of {pool} is charged to its site's grid, so it cannot change site.",
                    pool=row,
                )
            )
        row.save()
        if groups is not None and _set_groups(row, set(groups)):
            changed["groups"] = Phrase("groups")
        _record(by, row, Message("the_pool", name=row), changed, is_new=not pool)
    return row


def delete_pool(by: User, pool: Pool) -> str:
    """Only a pool that was never used can go. Any other is closed instead."""
    require_admin(by, Phrase("delete a pool"))
    with ledger.locked():
        uses = (pool.nodes, pool.reservations, pool.tasks, pool.allowed_tasks, pool.allocations)
        if any(rows.exists() for rows in uses):
            raise Conflict(
                Phrase("{pool} has nodes or a history, so it cannot be deleted. Close it instead.", pool=pool)
            )
        if node := Node.objects.filter(drain__change__fields__pool=pool.pk).first():
            raise Conflict(
                Phrase("{node} is draining to join {pool}. Return it to service first.", node=node, pool=pool)
            )
        # Deleting the pool would delete its webhooks, whose addresses are never shown and would be lost.
        if names := list(pool.webhooks.values_list("name", flat=True)):
            raise Conflict(
                Phrase(
                    "{pool} has webhooks: {names}. Remove them, or give them another pool, first.",
                    pool=pool,
                    names=names,
                )
            )
        Node.objects.filter(imported_into=pool.pk).update(imported_into="")
        return deletion.delete(pool, EventKind.POOL_CHANGED, by)


def save_policy(
    by: User | None, policy: Policy | None, fields: Mapping[str, Any], *, confirm_evictions: bool = False
) -> Policy:
    """Create a policy, or change these fields of one.

    A policy never conflicts with a booking, since all work in a pool tolerates the pool's own taints.
    """
    require_admin(by, Phrase("change policies"))
    with ledger.locked(), evictions.confirming(confirm_evictions):
        row = Policy.objects.get(pk=policy.pk) if policy else Policy()
        changed = _set(row, fields)
        validate(row)
        if not row.label and not row.taint:
            raise Invalid.at("label", Phrase("A policy needs a label, a taint, or both."))
        _require_agreement(row)
        row.save()
        _record(by, row.pool, Message("the_policy", name=row), changed, is_new=not policy)
    return row


def delete_policy(by: User, policy: Policy) -> None:
    require_admin(by, Phrase("delete a policy"))
    with ledger.locked():
        if Policy.objects.filter(pk=policy.pk).delete()[0]:
            events.record(
                EventKind.POOL_CHANGED, policy.pool, Message("policy_deleted", policy=policy), by=by
            )


def _set(row: Model, fields: Mapping[str, Any]) -> dict[str, object]:
    """Returns the labels of the fields that changed, by name."""
    editable = {each.name: each for each in row._meta.fields if each.editable and not each.primary_key}
    changed: dict[str, object] = {}
    for name, value in fields.items():
        if name not in editable:
            raise Invalid.at(name, Phrase("{name} cannot be edited here.", name=name))
        value = value.strip() if isinstance(value, str) else value
        if getattr(row, name, None) != value:
            setattr(row, name, value)
            changed[name] = editable[name].verbose_name
    return changed


def _check_rules(pool: Pool, changed: Collection[str]) -> None:
    """Only the rules that are being changed, so that an old value never blocks another edit."""
    for rule in RULES:
        if rule in changed and (value := getattr(pool, rule)) is not None and not 1 <= value <= MAX_RULE:
            raise Invalid.at(
                rule, Phrase("It must be from 1 to {most:,}. Leave it empty for no such rule.", most=MAX_RULE)
            )
    changes_idle_rules = "idle_warn_minutes" in changed or "idle_release_minutes" in changed
    if changes_idle_rules and pool.idle_release_minutes is not None and pool.idle_warn_minutes is None:
        message = Phrase(
            "The time until release counts from a warning. Give a warning time too, or clear both."
        )
        raise Invalid.at("idle_release_minutes", message)


def _check_enforcement(pool: Pool) -> None:
    if pool.enforcement != Pool.Enforcement.WATCH and not registry.capabilities(pool).stops_processes:
        message = Phrase(
            "A {backend} pool can only watch. To warn or stop, its machines need the agent.",
            backend=pool.backend,
        )
        raise Invalid.at("enforcement", message)
    for account in pool.exempt_accounts:
        if len(account) > 64 or not account.isprintable() or account.split() != [account]:
            raise Invalid.at(
                "exempt_accounts", Phrase("{name!r} is not the name of a Unix account.", name=account[:70])
            )


def _check_sessions(pool: Pool) -> None:
    if pool.jupyter_command and not (
        pool.jupyter_command.startswith("/") and pool.jupyter_command.isprintable()
    ):
        raise Invalid.at(
            "jupyter_command", Phrase("Give the full path of the program jupyter-lab, with no options.")
        )
    if len(pool.session_image.split()) > 1 or not pool.session_image.isprintable():
        raise Invalid.at("session_image", Phrase("An image's name has no spaces."))


def _record(
    by: User | None, pool: Pool | None, what: str, changed: dict[str, object], *, is_new: bool
) -> None:
    if changed:
        message = Message("created" if is_new else "fields_changed", what=what, fields=list(changed.values()))
        events.record(EventKind.POOL_CHANGED, pool, message, by=by)


def _set_groups(pool: Pool, groups: set[Group]) -> bool:
    if {group.pk for group in groups} == set(pool.access.values_list("group", flat=True)):
        return False
    pool.access.all().delete()
    PoolAccess.objects.bulk_create(PoolAccess(pool=pool, group=group) for group in groups)
    return True


def _require_no_shared_seats(pool: Pool) -> None:
    """A reserved part of a GPU outlives the switch, but a class's students would be refused their shares."""
    booked = pool.reservations.filter(state__in=LIVE, project__student_gpus__gt=0).select_related("project")
    if names := sorted({each.project.name for each in booked if rules.has_shared_seats(each)}):
        raise Invalid.at(
            "gpu_sharing",
            Phrase(
                "The students of {names} share GPUs here. "
                "End those reservations, or give each student a whole GPU.",
                names=names,
            ),
        )


def _require_no_whole_seats_on_time_slices(pool: Pool) -> None:
    """Once the pool allows parts, its time-sliced nodes give tasks no whole GPUs."""
    held = pool.allocations.filter(end__gt=ledger.now(), gpus__gte=1, node__in_cluster__pods_per_gpu__gt=1)
    held = held.filter(reservation__project__student_gpus__gte=1)
    if names := sorted(set(held.values_list("reservation__project__name", flat=True))):
        raise Invalid.at(
            "gpu_sharing",
            Phrase(
                "The students of {names} get whole GPUs on time-sliced nodes, which would then give only "
                "parts. End those reservations, or set their share to 0 now and to a part afterwards.",
                names=names,
            ),
        )


def _require_no_tasks(pool: Pool) -> None:
    """Only the backend that launched a task can find it again."""
    if task := pool.allowed_tasks.filter(ended_at=None).first():
        raise Conflict(
            Phrase(
                "The backend of {pool} cannot change while {task} is {state}.",
                pool=pool,
                task=task,
                state=TaskState(task.state).word,
            ),
            tasks=[task.name],
        )


def _require_agreement(policy: Policy) -> None:
    """A node has one value for a label's key, and one for a taint's key and effect."""
    taints = {(taint.key, taint.effect): taint for taint in policy.node_taints}
    for other in policy.pool.policies.exclude(pk=policy.pk):
        for key, value in other.node_labels.items():
            if policy.node_labels.get(key, value) != value:
                raise Invalid.at(
                    "label",
                    Phrase(
                        "The policy {other} already labels these nodes {label}.",
                        other=other,
                        label=other.label,
                    ),
                )
        for taint in other.node_taints:
            if taints.get((taint.key, taint.effect), taint) != taint:
                raise Invalid.at(
                    "taint",
                    Phrase(
                        "The policy {other} already taints these nodes {taint}.", other=other, taint=taint
                    ),
                )
