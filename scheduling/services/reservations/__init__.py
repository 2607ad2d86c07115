"""Every change to a reservation, and every question about one."""

from scheduling.services.reservations.allowance import Allowance, Month
from scheduling.services.reservations.amendments import (
    approve_amendment,
    reject_amendment,
    withdraw_amendment,
)
from scheduling.services.reservations.editing import Edited, adjust_and_approve, edit
from scheduling.services.reservations.finding import Found, Offer, Search, find
from scheduling.services.reservations.lifecycle import Action, act, allowed_actions
from scheduling.services.reservations.previewing import (
    Preview,
    competitors,
    preview,
    preview_amendment,
    preview_edit,
)
from scheduling.services.reservations.repeating import (
    Repeat,
    Repeats,
    cancel_series,
    preview_series,
    request_series,
)
from scheduling.services.reservations.requesting import Ask, as_ask, request

__all__ = [
    "Action",
    "Allowance",
    "Ask",
    "Edited",
    "Found",
    "Month",
    "Offer",
    "Preview",
    "Repeat",
    "Repeats",
    "Search",
    "act",
    "adjust_and_approve",
    "allowed_actions",
    "approve_amendment",
    "as_ask",
    "cancel_series",
    "competitors",
    "edit",
    "find",
    "preview",
    "preview_amendment",
    "preview_edit",
    "preview_series",
    "reject_amendment",
    "request",
    "request_series",
    "withdraw_amendment",
]
