"""Every change to a reservation."""

from scheduling.services.reservations.lifecycle import Action, act, allowed_actions
from scheduling.services.reservations.requesting import Ask, request

__all__ = ["Action", "Ask", "act", "allowed_actions", "request"]
