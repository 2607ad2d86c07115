from datetime import UTC, datetime
from decimal import Decimal

from tests.support.history import booked


def test_a_statement_is_exact_in_python_and_in_the_terminal(tidectl, connect, owner, project, pool):
    start, end = datetime(2025, 3, 1, tzinfo=UTC), datetime(2025, 3, 1, 3, tzinfo=UTC)
    pool.prices.create(start=start.date(), since=start, per_gpu_hour="0.1", currency="EUR")
    booked(project, pool, 1, start, end)
    client = connect(owner)
    assert (client.prices()[0].per_gpu_hour, client.statement("2025-03").total) == (
        Decimal("0.1"),
        Decimal("0.3"),
    )
    *_, line, total = tidectl(owner, "statement 2025-03").out.splitlines()
    assert line.split() == ["vision", "main", "A100", "reserved", "3.0000", "0.10", "0.30"]
    assert total == "default, 2025-03: 0.30 EUR"
    assert "charged nothing" in tidectl(owner, "statement").err
