"""Linking users to Unix accounts: on an admin's word, or by a proof that came through a node's agent."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from hardware.models import Node
from hardware.phrases import Phrase
from scheduling.backends.delegation import Cluster
from scheduling.core import access, events, ledger
from scheduling.core.digests import digest
from scheduling.engine.messages import Message
from scheduling.errors import Conflict, Forbidden, Invalid, NotFound
from scheduling.models import CapturedEnvironment, EventKind, Login, LoginProof, User
from scheduling.models.login import ASSIGNED, MAX_NAME
from scheduling.services.sync.usage.owners import ANONYMOUS
from scheduling.services.tasks import captured

PROOF_LASTS = timedelta(minutes=1)
PROOF_KEPT = timedelta(hours=1)  # far longer than an agent goes on sending one
ACCOUNT = re.compile(rf"(?!-)[^\s:/]{{1,{MAX_NAME}}}")


class Proof(NamedTuple):
    digest: str
    user: str
    account: str
    uid: int


def require_account_name(name: str) -> None:
    if name in ANONYMOUS:
        raise Invalid.at(
            "name", Phrase("Name a person's login. Root runs no tasks, and counts as a GPU's holder.")
        )
    if not ACCOUNT.fullmatch(name) or not name.isprintable():
        raise Invalid.at(
            "name",
            Phrase("A login name has up to {most} characters, and no space, ':' or '/'.", most=MAX_NAME),
        )


def assign(by: User | None, name: str, user: User, *, runs_tasks: bool = False) -> Login:
    """Say whose a login name is, on every machine. `by` is None for the command line."""
    if by:
        access.require_admin(by, Phrase("say whose a login name is"))
    require_account_name(name := name.strip())
    with ledger.locked():
        proved = Login.objects.filter(~ASSIGNED, name=name).exclude(user=user).first()
        if proved and runs_tasks:
            raise Conflict(
                Phrase(
                    "{user} has proved {name} theirs on {place}. Remove that first.",
                    user=proved.user,
                    name=name,
                    place=proved.proved_on,
                )
            )
        assigned = Login.objects.filter(ASSIGNED)
        if taken := assigned.filter(name=name).exclude(user=user).first():
            _delete(taken, by)
        replaced = ~Q(name=name) if runs_tasks else Q(name=name)
        if earlier := assigned.filter(replaced, user=user, runs_tasks=True).first():
            _stop_running_as(earlier, by)
        login, is_new = Login.objects.get_or_create(name=name, node=None, cluster=None, user=user)
        if runs_tasks and not login.runs_tasks:
            _require_no_exposure(user, name)
            login.runs_tasks = True
            login.save()
            _tell(login, "account_assigned", by)
        elif is_new:
            _tell(login, "login_assigned", by)
    return login


def remove(by: User, pk: int) -> Login:
    """Users remove their own links. An admin's word on whose use of a GPU is whose then still stands."""
    with ledger.locked():
        rows = Login.objects.all() if by.is_superuser else Login.objects.filter(user=by, runs_tasks=True)
        if not (login := rows.filter(pk=pk).first()):
            raise NotFound(Phrase("There is no such login name."))
        if by.is_superuser or login.proved_on:
            _delete(login, by)
        else:
            _stop_running_as(login, by)
    return login


def record_proofs(where: Node | Cluster, proofs: Iterable[Proof]) -> None:
    """Keep what its agent vouches for. Sending a proof again neither renews nor revives it."""
    now, place = timezone.now(), {"node" if isinstance(where, Node) else "cluster": where}
    rows = [
        LoginProof(digest=hashed, username=user, account=account, uid=uid, at=now, **place)
        for hashed, user, account, uid in proofs
    ]
    if rows:
        LoginProof.objects.filter(at__lt=now - PROOF_KEPT).delete()
        LoginProof.objects.bulk_create(rows, ignore_conflicts=True)


def redeem(user: User, secret: str) -> Login:
    """Link the account to which an agent gave this secret. It displaces an earlier proof of that account."""
    with ledger.locked() as now:
        live = LoginProof.objects.filter(is_used=False, at__gt=now - PROOF_LASTS, username=user.username)
        if not (proof := live.filter(digest=digest(secret)).select_related("node__pool").first()):
            raise Forbidden(
                Phrase("This proof is unknown, used, too old or not yours. Run `tidectl link` again.")
            )
        name, node = proof.account, proof.node
        require_account_name(name if proof.uid else "root")
        others = Login.objects.filter(name=name).exclude(user=user)
        if assigned := others.filter(ASSIGNED, runs_tasks=True).first():
            raise Conflict(
                Phrase(
                    "An admin has linked {name} to {user}. Ask an admin to change that.",
                    name=name,
                    user=assigned.user,
                )
            )
        proof.is_used = True
        proof.save(update_fields=["is_used"])
        place = {"node": node, "cluster": proof.cluster}
        same_account = Q(node__pool=node.pool) if node and node.pool.shared_accounts else Q(**place)
        for displaced in others.filter(same_account):
            _delete(displaced, user)
        facts = {"name": name, "uid": proof.uid, "runs_tasks": True}
        login, _ = Login.objects.update_or_create(facts, user=user, node=node, cluster=proof.cluster)
        _tell(login, "account_proved", None)  # with no actor the user is told, in case it was not their doing
    return login


def _require_no_exposure(user: User, name: str) -> None:
    """Whoever holds an account can read the environment of its tasks, which is for their owner alone."""
    if Login.objects.filter(~ASSIGNED, user=user, name=name).exists():
        return
    captured.kept_for_retries().filter(task__owner=user).delete()
    for shell in CapturedEnvironment.objects.filter(task__owner=user).select_related("task__sweep"):
        if shell.variables.get("USER") != name:
            raise Conflict(
                Phrase(
                    "{task} carries the environment of another account of "
                    "{user}'s, which {name} could then read. Wait until it has ended, or stop it.",
                    task=(shell.task.sweep or shell.task).name,
                    user=user,
                    name=name,
                )
            )


def _delete(login: Login, by: User | None) -> None:
    Login.objects.filter(pk=login.pk).delete()
    _tell(login, "proved_account_removed" if login.proved_on else "login_removed", by)


def _stop_running_as(login: Login, by: User | None) -> None:
    login.runs_tasks = False
    login.save()
    _tell(login, "account_unassigned", by)


def _tell(login: Login, code: str, by: User | None) -> None:
    message = Message(code, name=login.name, user=login.user, node=login.proved_on or "")
    events.record(EventKind.ACCOUNT_CHANGED, None, message, by=by, person=login.user)
