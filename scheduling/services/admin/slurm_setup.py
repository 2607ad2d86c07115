"""Connecting Slurm clusters. `by` is an admin, or None for a command."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.utils.crypto import salted_hmac

from hardware.models import Pool, Site
from hardware.names import DEFAULT_SITE, name_key
from hardware.phrases import Phrase
from scheduling.backends import registry
from scheduling.core import events, ledger
from scheduling.core.access import require_admin
from scheduling.core.digests import digest
from scheduling.core.validation import line, validate
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Invalid
from scheduling.models import Confirmation, EventKind, ExternalWorkload, JoinToken, SlurmCluster, Task, User
from scheduling.services.admin import deletion
from scheduling.services.nodes import agents
from scheduling.services.sync import confirmations
from scheduling.services.sync.exchange import NOT_IN_HOST


def issue_token(
    by: User | None, name: str, site_name: str = "", hours: int = agents.TOKEN_HOURS
) -> tuple[SlurmCluster, str]:
    """The cluster, which a new name creates, and the secret with which its agent joins. That is not kept."""
    require_admin(by, Phrase("connect a Slurm cluster"))
    name, site_name, secret = line("name", name), line("site", site_name), agents.new_secret(hours)
    with ledger.locked() as now:
        cluster = SlurmCluster.named(name) or _create(name, site_name or DEFAULT_SITE)
        if site_name and Site.named(site_name) != cluster.site:
            raise Invalid.at(
                "site",
                Phrase(
                    "{cluster} is at {site}, not {name}. Choose another name.",
                    cluster=cluster,
                    site=cluster.site,
                    name=site_name,
                ),
            )
        until = now + timedelta(hours=hours)
        cluster.join_tokens.all().delete()
        cluster.join_tokens.create(digest=digest(secret), created_by=by, expires_at=until)
        message = Message("join_token_issued", pool=cluster, until=until)
        events.record(EventKind.SETTINGS_CHANGED, None, message, by=by)
    return cluster, secret


def _create(name: str, site_name: str) -> SlurmCluster:
    site = Site.named(site_name) or Site(name=site_name)
    # Not random, so that a cluster which is connected again knows the reservations that were left in it.
    stamp = salted_hmac("slurm", f"{settings.TIDE_PUBLIC_URL} {name_key(name)}", algorithm="sha256")
    cluster = SlurmCluster(name=name, site=site, stamp=stamp.hexdigest()[:4])
    validate(site, exclude=["key"])
    validate(cluster, exclude=["key", "site"])
    site.save()
    cluster.save()
    return cluster


def join(token: JoinToken, host: str) -> tuple[SlurmCluster, str]:
    """Spend the token. Returns the agent's credential, which replaces that of any earlier agent."""
    if token.cluster is None:
        raise Conflict(
            Phrase("That token is for workstations. Make one with `tide join_token --slurm NAME`.")
        )
    cluster, secret = token.cluster, f"tide_cluster_{secrets.token_urlsafe(32)}"
    with ledger.locked():
        if not JoinToken.objects.filter(pk=token.pk).delete()[0]:
            raise Conflict(Phrase("That token has been used."))
        cluster.digest, cluster.host = digest(secret), NOT_IN_HOST.sub("_", host)
        cluster.save(update_fields=["digest", "host"])
        message = Message("slurm_agent_joined", cluster=cluster, host=cluster.host)
        events.record(EventKind.SETTINGS_CHANGED, None, message)
    return cluster, secret


def find(secret: str) -> SlurmCluster | None:
    return SlurmCluster.objects.filter(digest=digest(secret)).first()


def set_mode(by: User, cluster: SlurmCluster, *, observe_only: bool) -> None:
    require_admin(by, Phrase("manage clusters"))
    with ledger.locked():
        in_other_mode = SlurmCluster.objects.filter(pk=cluster.pk, observe_only=not observe_only)
        if in_other_mode.update(observe_only=observe_only):
            message = Message("slurm_watched" if observe_only else "slurm_enforced", cluster=cluster)
            events.record(EventKind.SETTINGS_CHANGED, None, message, by=by)
    cluster.observe_only = observe_only


def disconnect(by: User, cluster: SlurmCluster) -> str:
    """Its pools become manual, with their nodes and bookings. What we made in Slurm stays there."""
    require_admin(by, Phrase("manage clusters"))
    with ledger.locked():
        pools = Pool.objects.filter(partition__cluster=cluster)
        if live := Task.objects.filter(pools__in=pools, ended_at=None).first():
            raise Conflict(
                Phrase(
                    "{cluster} has tasks that have not ended, such as {name}. Stop them first.",
                    cluster=cluster,
                    name=live.name,
                )
            )
        ExternalWorkload.objects.filter(node__pool__in=pools).delete()
        Confirmation.objects.filter(reservation__pool__in=pools).delete()
        message = Message("cluster_disconnected", cluster=cluster)
        bookings = confirmations.holding(list(pools.values_list("pk", flat=True)))
        events.record_all(
            [events.draft(EventKind.RESERVATION_NOT_HELD, each, message, by=by) for each in bookings]
        )
        pools.update(backend=registry.MANUAL.name)
        return deletion.delete(cluster, EventKind.POOL_CHANGED, by)
