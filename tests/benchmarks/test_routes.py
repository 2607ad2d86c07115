"""The benchmark is not run in CI. This keeps its data and its list of pages in step with the product."""

import pytest
from django.db import connection

from tests.benchmarks import routes
from tests.benchmarks.measures import Browser, Large


class ThisDatabase:
    def use(self):
        pass


def test_every_route_answers_with_the_benchmarks_data(db):
    if connection.vendor != "sqlite":
        pytest.skip("needs ids that begin at 1")
    small = Large(ThisDatabase(), share=0.025)
    small.measure_starts()
    small.refill()
    browsers = {False: Browser(small.data.admin), True: Browser(small.data.member)}
    statuses = {visit.name: browsers[visit.as_member].visit(visit) for visit in routes.visits(small.data)}
    assert {name: status for name, status in statuses.items() if status not in (200, 405)} == {}
    assert statuses["/timeline/"] == 200
