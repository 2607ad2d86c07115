"""As which Unix account a user's tasks run on a node. A matching name is never enough."""

from collections.abc import Collection

from django.db.models import Exists, F, OuterRef
from django.db.models.functions import Coalesce

from scheduling.models import Login


class Accounts:
    """The links of some users, read in one query. A deactivated user has none."""

    def __init__(self, users: Collection[int]) -> None:
        self._assigned: dict[int, Login] = {}
        self._on_node: dict[tuple[int, int], Login] = {}
        self._in_pool: dict[tuple[int, str], Login] = {}
        namesakes = Login.objects.filter(name=OuterRef("name"), node__pool=OuterRef("node__pool"))
        rows = Login.objects.filter(user__in=users, user__is_active=True, runs_tasks=True).annotate(
            pool=Coalesce("node__pool", "cluster__partitions__pool"),
            is_shared=F("node__pool__shared_accounts"),
            is_contested=Exists(namesakes.exclude(user=OuterRef("user"))),
        )
        for login in rows.order_by("id"):
            if login.cluster_id:
                self._in_pool[login.user_id, login.pool] = login
                continue
            if login.node_id is None:
                self._assigned[login.user_id] = login
                continue
            self._on_node[login.user_id, login.node_id] = login
            if login.is_shared and not login.is_contested:
                self._in_pool[login.user_id, login.pool] = login

    def on(self, user: int, node: int, pool: str) -> Login | None:
        """A proof on the node comes first, then one in a pool that shares accounts, then an admin's link."""
        return self._on_node.get((user, node)) or self.in_pool(user, pool)

    def in_pool(self, user: int, pool: str) -> Login | None:
        """On whichever of its nodes. A proof on a Slurm cluster counts in all the cluster's pools."""
        return self._in_pool.get((user, pool)) or self._assigned.get(user)
