"""tide-agent: runs tasks on a workstation as their owners, and reports on its GPUs.

It runs as root, so it trusts neither the server nor the machine's users: `accounts` decides whom it acts
for, `launching` what a task is given, and `orders` what may be stopped.
"""

VERSION = "3"  # raise it with each change, so that pages can show which machines are behind
PROTOCOL = 1


class AgentError(Exception):
    """Its message is for a person, and holds no secret."""
