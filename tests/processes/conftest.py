from datetime import UTC, datetime

import pytest


@pytest.fixture
def next_year():
    """These processes run on the real clock."""
    return datetime.now(UTC).year + 1
