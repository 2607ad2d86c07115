from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from hardware.importers import this_machine
from hardware.importers.formats import FORMATS, Inventory, read_paths
from scheduling.backends import registry
from scheduling.services import nodes
from scheduling.services.imports.nodes import Destination, import_nodes
from scheduling.services.nodes.merge import Outcome, Report
from tide.management.base import TideCommand
from tide.management.options import add_table_options, spelling_from

LISTED = 50  # lines of each kind, unless the verbosity is raised


class Command(TideCommand):
    help = f"Add and update nodes, all or nothing, from {FORMATS}."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("paths", nargs="*", type=Path, metavar="PATH", help="files or folders")
        add("--this-machine", action="store_true", help="describe the machine that this runs on")
        add("--pool", default="", help="created if new; needed unless a table has a pool column")
        add("--site", default="", help="the site of a new pool (default: default)")
        add("--backend", default="", choices=list(registry.BACKENDS), help="of a new pool (default: manual)")
        add("--name", default="", help="the name of the one node, as nvidia-smi gives none")
        add("--ignore-reserve", action="store_true", help="offer the RAM and VRAM that the system keeps")
        add("--max-gpus", type=int, metavar="N", help="take at most this many GPUs from each node")
        add_table_options(parser)
        add(
            "--decimal",
            choices=[".", ","],
            metavar="MARK",
            help="the decimal mark, if a table leaves it in doubt",
        )
        add("--dry-run", action="store_true", help="show what would happen, and change nothing")
        blocked = parser.add_mutually_exclusive_group()
        for handling, text in (
            (nodes.Handling.WAIT, "shrink a busy node once it has drained"),
            (nodes.Handling.FORCE, "shrink a busy node now, and tell the owners of its work"),
        ):
            blocked.add_argument(
                f"--{handling}", dest="handling", action="store_const", const=handling, help=text
            )

    def handle(self, **options: Any) -> None:
        inventory = self.read(options)
        report = import_nodes(
            None,
            inventory.nodes,
            Destination(options["pool"], options["site"], options["backend"]),
            ignore_reserve=options["ignore_reserve"],
            max_gpus=options["max_gpus"],
            handling=options["handling"] or nodes.Handling.REFUSE,
            preview=options["dry_run"],
        )
        self.most = LISTED if options["verbosity"] < 2 else None
        if options["verbosity"]:
            self.present(inventory, report, options["dry_run"])

    def read(self, options: dict[str, Any]) -> Inventory:
        if bool(options["paths"]) == options["this_machine"]:
            raise CommandError("Give files or folders, or else --this-machine.")
        if options["this_machine"]:
            return Inventory([this_machine.describe(options["name"])])
        spelling = spelling_from(options, decimal=options["decimal"])
        return read_paths(options["paths"], options["name"], spelling)

    def present(self, inventory: Inventory, report: Report, dry_run: bool) -> None:
        self.show([f"New pool {pool} at {pool.site}, {pool.backend} backend" for pool in report.new_pools])
        self.show([f"Add {each.name} (GPUs: {each.gpus})" for each in report.having(Outcome.ADDED)])
        changed = report.having(Outcome.CHANGED)
        self.show([f"Change {each.name}: {', '.join(each.differences)}" for each in changed])
        self.show([f"Skip {text}" for text in inventory.skipped])
        self.show([f"Note: {note}" for note in inventory.notes])
        self.show(
            [f"Note: {each.name}: {note}" for each in report.entries for note in each.description.notes]
        )
        self.show([f"Warning: {each.name}: {text}" for each in report.entries for text in each.warnings])
        impact = report.impact
        self.show([f"Move {each}" for each in impact.moved])
        self.show([f"The request {each} {each.outcome}" for each in impact.without_room] + impact.cut_off)
        if impact.waits_until:
            self.show([f"Wait for {each}" for each in impact.in_the_way])
        else:
            self.show([f"In the way: {each}; when forced, it {each.outcome}" for each in impact.in_the_way])
        self.stdout.write(f"{report} This was a dry run: nothing was saved." if dry_run else str(report))

    def show(self, lines: list[str]) -> None:
        for line in lines[: self.most]:
            self.stdout.write(line)
        if self.most and len(lines) > self.most:
            self.stdout.write(f"... and {len(lines) - self.most} more; -v 2 lists them all")
