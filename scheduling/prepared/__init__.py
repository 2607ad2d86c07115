"""Queries that are compiled and planned once, for the few that nearly every change makes.

Django takes far longer to build a small query than the database takes to run it. A decorated function is
called once, with a placeholder for each argument, so it may only pass them on to filters:

    @prepared.objects
    def _named(name: str) -> QuerySet[Group]:
        return Group.objects.filter(name=name)

Arguments are positional, never None, and annotated as `int`, `str`, a `Sequence` of either, or `datetime`.
"""

from scheduling.prepared.queries import deletion, objects, rows
from scheduling.prepared.saving import insert, save
from scheduling.prepared.statement import VALUE, Statement

__all__ = ["VALUE", "Statement", "deletion", "insert", "objects", "rows", "save"]
