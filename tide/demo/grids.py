"""Made-up carbon intensities, with the daily shape of real grids."""

import math
import random
from datetime import datetime, timedelta

from hardware.models import Site
from hardware.tables import write_csv
from scheduling.services.carbon import sources
from tide.accounts.models import User

DAYS = 35  # enough for the forecast to learn from, and to have its error measured
# The mean in g/kWh, how far it dips at its cleanest, and the hour of that in UTC.
SHAPES = {"Frankfurt": (400, 0.4, 12), "Edinburgh": (170, 0.35, 3), "San Jose": (270, 0.55, 20)}


def create(admin: User, now: datetime, chance: random.Random) -> None:
    this_hour = now.replace(minute=0, second=0, microsecond=0)
    for name, (mean, dip, cleanest) in SHAPES.items():
        rows, weather = [], 0.0
        for hour in (this_hour - timedelta(hours=back) for back in range(DAYS * 24, -1, -1)):
            weather = 0.96 * weather + chance.gauss(0, 0.025)
            sun = (0.5 + 0.5 * math.cos((hour.hour - cleanest) * math.pi / 12)) ** 2
            grams = mean * (1.15 - dip * sun) * math.exp(weather)
            rows.append([hour.isoformat(), round(grams), round(max(5, 95 - grams / 7))])
        table = write_csv(["time", "carbon intensity", "renewable percentage"], rows)
        sources.import_file(admin, Site.objects.get(name=name), table.encode(), "sample.csv")
