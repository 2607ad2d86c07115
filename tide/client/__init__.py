"""Compute Tide's Python client. It needs only the standard library.

from datetime import timedelta
from tide.client import Client

tide = Client()  # signed in by `tidectl login`, or by TIDE_URL and TIDE_TOKEN
reservation = tide.book(gpus=2, duration=timedelta(hours=8))
"""

from tide.client.api import Client
from tide.client.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    NotSignedIn,
    Refused,
    TideError,
    Unreachable,
)
from tide.client.money import Price, Statement, StatementLine
from tide.client.projects import Enrolled, JoinLink, Project, Seat
from tide.client.records import (
    Access,
    Accuracy,
    Found,
    Gpu,
    Location,
    LogMatch,
    LogSearch,
    Machine,
    Node,
    NodeList,
    Offer,
    Pool,
    Reservation,
    Retried,
    Slot,
    Sweep,
    Task,
    Terms,
    User,
)
from tide.client.tasks import Role

__all__ = [
    "Access",
    "Accuracy",
    "Client",
    "Conflict",
    "Enrolled",
    "Forbidden",
    "Found",
    "Gpu",
    "Invalid",
    "JoinLink",
    "Location",
    "LogMatch",
    "LogSearch",
    "Machine",
    "Node",
    "NodeList",
    "NotFound",
    "NotSignedIn",
    "Offer",
    "Pool",
    "Price",
    "Project",
    "Refused",
    "Reservation",
    "Retried",
    "Role",
    "Seat",
    "Slot",
    "Statement",
    "StatementLine",
    "Sweep",
    "Task",
    "Terms",
    "TideError",
    "Unreachable",
    "User",
]
