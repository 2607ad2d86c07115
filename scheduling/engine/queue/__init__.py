"""Which pending task starts where, and why the others wait. Begin reading at `cycle.py`."""

from scheduling.engine.matching import Requirements
from scheduling.engine.queue.cycle import Cycle
from scheduling.engine.queue.decisions import Decisions, Eviction, Reason, Start, Wait
from scheduling.engine.queue.estimates import Estimation
from scheduling.engine.queue.explanation import explain
from scheduling.engine.queue.node_sets import Fleet
from scheduling.engine.queue.policy import DEFAULT_POLICY, QueuePolicy
from scheduling.engine.queue.refusals import why_never
from scheduling.engine.queue.run_times import RunTimes, Traits
from scheduling.engine.queue.snapshot import (
    Budget,
    Group,
    PendingTask,
    PersonalLimit,
    Priority,
    Reserved,
    Role,
    Snapshot,
    Span,
)
