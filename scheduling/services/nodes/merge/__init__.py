"""Merging described nodes into the catalogue, for file imports and for cluster discovery."""

from scheduling.services.nodes.merge.destinations import destination
from scheduling.services.nodes.merge.matching import Entry, Outcome
from scheduling.services.nodes.merge.report import Report
from scheduling.services.nodes.merge.write import add_discovered, compare, save
