"""Whom a request is for, and in which pool, when it does not say."""

from django.db.models import Count

from hardware.models import Pool
from hardware.phrases import Phrase
from scheduling.core import access
from scheduling.errors import Invalid
from scheduling.models import User
from scheduling.services.reservations.availability import open_pools


def owner(by: User, username: str) -> User:
    """An admin may name someone else, whose projects, pools and budget then count."""
    if username in ("", by.username):
        return by
    access.require_admin(by, Phrase("book for someone else"))
    if person := User.objects.filter(username=username, is_active=True).first():
        return person
    raise Invalid.at("owner", Phrase("There is no active user {name!r}.", name=username))


def usual_pool(user: User) -> Pool | None:
    """The pool of the user's last request if it is still open to them, or else their largest."""
    last = user.reservations.values_list("pool", flat=True).first()
    pools = {pool.pk: pool for pool in open_pools(user, access.profile_of(user).group)}
    if last in pools:
        return pools[last]
    gpus = dict(Pool.objects.values_list("id").annotate(Count("nodes__gpus")))
    return max(pools.values(), key=lambda pool: gpus.get(pool.pk, 0), default=None)
