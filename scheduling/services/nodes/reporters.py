"""Reporter tokens, and the nodes that each may report for."""

import secrets

from django.db.models import Q, QuerySet
from django.utils import timezone

from hardware.errors import quoted
from hardware.models import Node, Pool
from hardware.models.node import node_of_host
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import access, events, ledger
from scheduling.core.digests import digest
from scheduling.core.validation import validate
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Forbidden, Invalid, NotFound
from scheduling.models import EventKind, Reporter, User


def issue(user: User, name: str, scope: Node | Pool) -> tuple[Reporter, str]:
    """The new reporter and its secret, which is not kept."""
    access.require_admin(user, Phrase("issue a reporter token"))
    _require_takes_reporters(scope.pool if isinstance(scope, Node) else scope)
    secret = f"tide_reporter_{secrets.token_urlsafe(32)}"
    reporter = Reporter(name=name.strip(), digest=digest(secret), **{str(scope._meta.model_name): scope})
    with ledger.locked():
        validate(reporter)
        reporter.save()
        events.record(
            EventKind.SETTINGS_CHANGED, scope, Message("reporter_issued", reporter=reporter), by=user
        )
    return reporter, secret


def revoke(user: User, pk: int) -> Reporter:
    access.require_admin(user, Phrase("revoke a reporter token"))
    with ledger.locked():
        if not (reporter := Reporter.objects.filter(pk=pk).first()):
            raise NotFound(Phrase("There is no such reporter token."))
        reporter.delete()
        message = Message("reporter_revoked", reporter=reporter)
        events.record(EventKind.SETTINGS_CHANGED, reporter.node or reporter.pool, message, by=user)
    return reporter


def find(secret: str) -> Reporter | None:
    return Reporter.objects.filter(digest=digest(secret)).select_related("node", "pool").first()


def node_of(reporter: Reporter, host: str) -> Node:
    """A token for one node needs no `host`."""
    nodes = Node.objects.filter(_scope(reporter)).select_related("pool")
    if not host and not reporter.node_id:
        raise Invalid.at(
            "node",
            Phrase("This token is for all of {pool}, so add ?node=NAME to the address.", pool=reporter.pool),
        )
    if node := node_of_host(nodes, host) if host else nodes.first():
        _require_takes_reporters(node.pool)
        return node
    covered = (
        Phrase("the node {node}", node=reporter.node)
        if reporter.node_id
        else Phrase("the nodes of {pool}", pool=reporter.pool)
    )
    raise Forbidden(
        Phrase(
            "This token reports only for {covered}, unless retired. It cannot for {host}.",
            covered=covered,
            host=quoted(host),
        )
    )


def coverage(nodes: QuerySet[Node]) -> set[tuple[str, str]]:
    """The name of each token that may report for one of these nodes, with that node's name."""
    watched = nodes.filter(pool__backend__in=registry.backends_with(takes_reporters=True))
    return {
        (reporter.name, name)
        for reporter in Reporter.objects.filter(Q(node__in=watched) | Q(pool__in=watched.values("pool")))
        for name in watched.filter(_scope(reporter)).values_list("name", flat=True)
    }


def _scope(reporter: Reporter) -> Q:
    its_own = Q(pk=reporter.node_id) if reporter.node_id else Q(pool=reporter.pool_id)
    return its_own & ~Q(state=Node.State.RETIRED)


def note_outcome(reporter: Reporter, refusal: str = "") -> None:
    now = timezone.now()
    changes = {"refused_at": now, "refusal": refusal} if refusal else {"used_at": now}
    Reporter.objects.filter(pk=reporter.pk).update(**changes)


def _require_takes_reporters(pool: Pool) -> None:
    if not registry.capabilities(pool).takes_reporters:
        raise Conflict(
            Phrase(
                "{pool} is a {backend} pool, which sees its own use. Reporters serve manual pools.",
                pool=pool,
                backend=pool.backend,
            )
        )
