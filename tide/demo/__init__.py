"""A sample installation. All of it is made up, and all of it is made through the product's own services."""

import random
from datetime import timedelta

import time_machine
from django.utils import timezone

from tide.demo import fleet, grids, past, people, present, servers

HISTORY = timedelta(days=7)


def build() -> dict[str, str]:
    """Fill an empty database. Returns the passwords of those who can sign in."""
    now, chance = timezone.now(), random.Random(7)
    first_hour = now.replace(minute=0, second=0, microsecond=0) - HISTORY
    with time_machine.travel(first_hour) as clock:
        cast = people.create()
        fleet.create(cast)
        clock.move_to(now)
        grids.create(cast.admin, now, chance)
        past.live_through(clock, first_hour, now, cast, chance)
    present.arrange(cast, chance)
    servers.arrange(cast, timezone.now())
    return cast.passwords
