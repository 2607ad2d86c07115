"""Which reader a history needs, told by its content."""

import re
from dataclasses import replace
from pathlib import Path

from hardware.errors import BadFile
from hardware.importers.formats import read_paths
from hardware.tables import read_file
from scheduling.engine.fleet import Node
from scheduling.replay import traces
from scheduling.replay.sacct import read_sacct
from scheduling.replay.scenario import Scenario, Site, read_scenario
from scheduling.replay.swf import is_swf, read_swf

ALIKE = re.compile(r"([1-9]\d{0,5})[x×]([1-9]\d{0,2})")


def read_source(
    path: Path, nodes: str = "", carbon: Path | None = None, *, by_user: bool = False
) -> Scenario:
    """The other arguments are for a log of jobs. Raises BadFile."""
    if path.is_dir():
        return read_scenario(path)
    data = read_file(path)
    trace = (read_swf if is_swf(data) else read_sacct)(data, path.name)
    scenario = traces.as_scenario(trace, path.name, _nodes(nodes) if nodes else (), by_user=by_user)
    return replace(scenario, sites={traces.SITE: Site(traces.SITE, carbon_file=carbon)})


def _nodes(text: str) -> list[Node]:
    if alike := ALIKE.fullmatch(text):
        return traces.plain_nodes(traces.nodes_of(int(alike[1]) * int(alike[2]), int(alike[2])))
    if not Path(text).exists():
        raise BadFile(
            "Give the nodes as a number and a size, such as 16x8, or as a file that lists them.", text
        )
    if not (nodes := traces.described_nodes(read_paths([Path(text)]).nodes)):
        raise BadFile("It lists no node with GPUs.", text)
    return nodes
