"""The site with its ledger lock taken out, for the control test."""

from tests.processes.loaded_site import application

__all__ = ["application"]

from scheduling.core import ledger

ledger._take_lock = lambda: None
