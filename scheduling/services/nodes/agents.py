"""Join tokens, and the credentials that nodes trade them for. `by` is an admin, or None for a command."""

import secrets
from dataclasses import dataclass, replace
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from hardware import mig
from hardware.importers.description import NodeDescription
from hardware.models import Node, Pool
from hardware.models.node import node_of_host, only_match
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.digests import digest
from scheduling.core.validation import line
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid, NotFound
from scheduling.models import Agent, EventKind, JoinToken, Login, LoginProof, User
from scheduling.services.nodes import gpu_identity, merge, stored_nodes
from scheduling.services.nodes.capacity import change_nodes
from scheduling.services.nodes.impact import Handling

(BACKEND,) = registry.backends_with(has_agents=True)
TOKEN_HOURS, MAX_TOKEN_HOURS = 24, 90 * 24


@dataclass(frozen=True, slots=True)
class Machine:
    """What an agent says of its machine."""

    description: NodeDescription
    address: str = ""
    boot_id: str = ""


def issue_token(
    by: User | None, pool_name: str, site_name: str = "", hours: int = TOKEN_HOURS
) -> tuple[JoinToken, str]:
    """The token and its secret, which is not kept. A new pool is made, and a manual one gets agents."""
    require_admin(by, Phrase("issue a join token"))
    secret = new_secret(hours)
    with ledger.locked() as now:
        pool = _agent_pool(by, line("pool", pool_name), line("site", site_name))
        JoinToken.objects.filter(expires_at__lte=now).delete()
        until = now + timedelta(hours=hours)
        token = JoinToken.objects.create(pool=pool, digest=digest(secret), created_by=by, expires_at=until)
        events.record(
            EventKind.SETTINGS_CHANGED, pool, Message("join_token_issued", pool=pool, until=until), by=by
        )
    return token, secret


def new_secret(hours: int) -> str:
    if not 1 <= hours <= MAX_TOKEN_HOURS:
        raise Invalid.at(
            "hours", Phrase("A join token lasts from 1 to {limit:,} hours.", limit=MAX_TOKEN_HOURS)
        )
    return f"tide_join_{secrets.token_urlsafe(32)}"


def _agent_pool(by: User | None, name: str, site_name: str) -> Pool:
    if not name:
        raise Invalid.at("pool", Phrase("Name a pool. A new name creates one."))
    pool = merge.destination(name, site_name, BACKEND)
    if not pool.pk:
        pool.site.save()
        pool.save()
        message = Message("agent_pool_made", pool=pool, site=pool.site)
        events.record(EventKind.POOL_CHANGED, pool, message, by=by)
    elif not registry.capabilities(pool).runs_tasks:
        pool.backend = BACKEND
        pool.save()
        events.record(EventKind.POOL_CHANGED, pool, Message("pool_takes_agents", pool=pool), by=by)
    _require_agents(pool)
    return pool


def _require_agents(pool: Pool) -> None:
    if not registry.capabilities(pool).has_agents:
        raise Conflict(
            Phrase(
                "{pool} is a {backend} pool, so no agent can join it. Name another pool.",
                pool=pool,
                backend=pool.backend,
            )
        )


def valid_tokens() -> QuerySet[JoinToken]:
    """Those for workstations."""
    rows = JoinToken.objects.filter(expires_at__gt=timezone.now(), cluster=None)
    return rows.select_related("pool", "created_by")


def revoke_token(by: User | None, pk: int) -> JoinToken:
    """The nodes that joined with it keep their credentials."""
    require_admin(by, Phrase("revoke a join token"))
    with ledger.locked():
        if not (token := JoinToken.objects.filter(pk=pk, cluster=None).first()):
            raise NotFound(Phrase("There is no such join token."))
        token.delete()
        message = Message("join_token_revoked", pool=token.pool)
        events.record(EventKind.SETTINGS_CHANGED, token.pool, message, by=by)
    return token


def join(token: JoinToken, machine: Machine, version: str) -> tuple[Agent, str]:
    """The node's agent and its credential, which is not kept."""
    if token.pool_id is None:
        raise Conflict(
            Phrase("That token is for the Slurm cluster {cluster}. Add --slurm.", cluster=token.cluster)
        )
    secret = f"tide_node_{secrets.token_urlsafe(32)}"
    with ledger.locked():
        pool = Pool.objects.get(pk=token.pool_id)
        _require_agents(pool)
        if node := _matching_node(pool, machine.description):
            complete(node, machine.description)
        else:
            (entry,) = merge.add_discovered(pool.pk, [machine.description]).entries
            if entry.outcome is not merge.Outcome.ADDED:  # an import equates more spellings than SQL does
                raise Conflict(
                    Phrase(
                        "There is already a node called {name}. Give that --name, or another.",
                        name=entry.name,
                    )
                )
            node = Node.objects.get(name=entry.name)
        agent = Agent.objects.create(node=node, digest=digest(secret), version=version)
        events.record(EventKind.NODE_CHANGED, node, Message("agent_joined", node=node, pool=pool))
    return agent, secret


def _matching_node(pool: Pool, seen: NodeDescription) -> Node | None:
    """By name anywhere, since names are unique. In the pool, also by address, short name or a GPU's UUID."""
    in_pool, uuids = Node.objects.filter(pool=pool), [gpu.uuid for gpu in seen.gpus if gpu.uuid]
    node = (
        only_match(Node.objects.all(), Q(name=seen.name), Q(name__iexact=seen.name))
        or node_of_host(in_pool, seen.name)
        or only_match(in_pool, Q(gpus__uuid__in=uuids), Q(name__istartswith=f"{seen.name}."))
    )
    if not node:
        return None
    if node.pool_id != pool.pk:
        raise Conflict(
            Phrase(
                "A node of another pool is called {node}. Migrate it to {pool}, or join with another --name.",
                node=node,
                pool=pool,
            )
        )
    if node.state == Node.State.RETIRED:
        raise Conflict(Phrase("{node} is retired. Return it to service first.", node=node))
    if hasattr(node, "agent"):  # anyone with a token can claim any name, so an agent is never replaced
        raise Conflict(
            Phrase(
                "{node} has an agent already. If this is that machine, have an admin revoke its "
                "credential on the node's page. If it is another, join with another --name.",
                node=node,
            )
        )
    return node


def complete(node: Node, seen: NodeDescription) -> None:
    """Add what the record lacks. What an import or an admin gave is kept, since bookings rest on it.

    MIG slices are the exception: they are whatever the driver now has.
    """
    (old,), new = stored_nodes.stored(Node.objects.filter(pk=node.pk)), stored_nodes.described(seen)
    fields = {
        name: value
        for name, value in new.fields.items()
        if name == "specification" or old.fields[name] in (None, "")
    }
    gpus = new.gpus
    if old.gpus:
        gpus = old.gpus
        names = [gpu["uuid"] for gpu in new.gpus or ()]
        boards = list(dict.fromkeys(map(mig.board_uuid, names))) if all(names) else names
        if len(boards) == len(gpus) and not any(gpu["uuid"] for gpu in gpus):
            gpus = [{**was, "uuid": uuid} for was, uuid in zip(gpus, boards, strict=True)]
        gpus = gpu_identity.repartitioned(gpus, new.gpus or []) if new.lists_slices else gpus
    if change := stored_nodes.difference(old, replace(new, fields=fields, gpus=gpus))[0]:
        with ledger.locked():
            change_nodes(None, {node.pk: change}, Handling.FORCE)


def revoke(by: User, node: Node) -> None:
    """The node's tasks run on to their limits, and count as lost then unless it has joined again."""
    require_admin(by, Phrase("revoke a node's credential"))
    with ledger.locked():
        if not Agent.objects.filter(node=node).delete()[0]:
            raise NotFound(Phrase("{node} has no agent.", node=node))
        _forget_proofs(by, node)
        events.record(EventKind.NODE_CHANGED, node, Message("agent_revoked", node=node), by=by)


def _forget_proofs(by: User, node: Node) -> None:
    """Whoever stole the node's credential could have forged a link to any account there."""
    LoginProof.objects.filter(node=node).delete()
    for login in Login.objects.filter(node=node).select_related("user"):
        login.delete()
        message = Message("proved_account_removed", name=login.name, user=login.user, node=node)
        events.record(EventKind.ACCOUNT_CHANGED, None, message, by=by, person=login.user)


def find_token(secret: str) -> JoinToken | None:
    return JoinToken.objects.filter(expires_at__gt=timezone.now(), digest=digest(secret)).first()


def find(secret: str) -> Agent | None:
    agents = Agent.objects.select_related("node__pool").defer("node__specification")
    return agents.filter(digest=digest(secret)).first()
