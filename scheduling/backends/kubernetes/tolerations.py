"""Which taints work in a pool may tolerate."""

from collections.abc import Iterable

from hardware.taints import Toleration
from scheduling.backends.kubernetes.client import Object
from scheduling.models import ClusterPool


def is_open(asked: Toleration, link: ClusterPool) -> bool:
    """Is every taint that it matches one that the admin has opened, or the pool's own?"""
    return any(
        opened.key in ("", asked.key)
        and opened.value in (None, asked.value)
        and opened.effect in (None, asked.effect)
        for opened in (*map(Toleration.parse, link.open_taints), *of_policies(link))
    )


def granted(asked: Iterable[str], link: ClusterPool) -> list[Object]:
    """The pool's own, and those asked for that are still open, as a pod's spec has them."""
    allowed = [each for each in map(Toleration.parse, asked) if is_open(each, link)]
    return [_written(each) for each in dict.fromkeys([*of_policies(link), *allowed])]


def of_policies(link: ClusterPool) -> list[Toleration]:
    taints = (taint for policy in link.pool.policies.all() for taint in policy.node_taints)
    return [Toleration(taint.key, taint.value, taint.effect) for taint in taints]


def _written(toleration: Toleration) -> Object:
    fields = {
        "key": toleration.key,
        "operator": "Exists" if toleration.value is None else "Equal",
        "value": toleration.value,
        "effect": toleration.effect and toleration.effect.value,
    }
    return {name: value for name, value in fields.items() if value}
