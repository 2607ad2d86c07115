from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from hardware.grid.series import Basis
from hardware.models import Site
from hardware.tables import Spelling, read_file
from scheduling.services.imports.carbon import import_carbon
from tide.management.base import TideCommand
from tide.management.options import zone_from


class Command(TideCommand):
    help = "Import a site's carbon intensity from an Electricity Maps export or a table of times and values."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="CSV or XLSX; g/kWh unless the header names another unit")
        parser.add_argument("--site", required=True, help="created if the name is new")
        parser.add_argument(
            "--basis",
            choices=[basis.value for basis in Basis],
            help="what the figures count (default: as the site's do now, or else lifecycle)",
        )
        parser.add_argument(
            "--replace", action="store_true", help="let the file replace the site's fixed figure or basis"
        )
        parser.add_argument("--time-zone", default="UTC", help="of times without an offset (default: UTC)")
        parser.add_argument("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2027")
        parser.add_argument("--decimal", choices=[".", ","], help="how to read 1,234")
        parser.add_argument("--encoding", help="such as cp1252, if it is not recognised")

    def handle(self, file: Path, replace: bool, **options: Any) -> None:
        basis = options["basis"] and Basis(options["basis"])
        day_first = options["dates"] and options["dates"] == "day-first"
        spelling = Spelling(options["encoding"], options["decimal"], day_first)
        zone, data = zone_from(options), read_file(file)
        site = Site.named(options["site"]) or Site(name=options["site"])
        new = "" if site.pk else " (a new site)"
        done = import_carbon(None, site, data, file.name, basis, zone, spelling, replace_source=replace)
        self.stdout.write(
            f"{site}{new}: {done.hours:,} hours, {done.changed:,} new or changed, "
            f"from {done.start:%Y-%m-%d %H:%M} to {done.end:%Y-%m-%d %H:%M} UTC.\n"
            f"Mean {done.mean_grams_per_kwh:,.1f} g/kWh ({Basis(done.source.basis).label})."
        )
        for note in done.notes:
            self.stdout.write(note)
