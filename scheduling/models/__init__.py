from scheduling.models.access import Approver, DeviceAccess, PoolAccess, UserProfile
from scheduling.models.agent import Agent, JoinToken
from scheduling.models.allocation import Allocation
from scheduling.models.amendment import Amendment
from scheduling.models.attempt import Attempt, Replica, ReplicaState, StopCause, StoredLogChunk
from scheduling.models.cluster import (
    Cluster,
    ClusterNode,
    ClusterPool,
    Pod,
    ProjectNamespace,
)
from scheduling.models.deferral import Deferral
from scheduling.models.drain import Drain
from scheduling.models.event import Event, EventKind
from scheduling.models.external import ExternalWorkload, OutsideJob, SentAlert, UnbookedUse
from scheduling.models.group import Group
from scheduling.models.handover import Confirmation, Handover
from scheduling.models.health import BackendHealth, NodeHealth
from scheduling.models.idempotency_key import IdempotencyKey
from scheduling.models.login import Login, LoginProof
from scheduling.models.maintenance import Maintenance
from scheduling.models.notice import Delivery, Notice, Subscriber, Topic, Webhook
from scheduling.models.order import Order
from scheduling.models.price import FormerGpus, Price
from scheduling.models.project import DefaultProject, Project
from scheduling.models.reading import GpuHistory, GpuReading, MeasuredUse, NodeReport, Reporter, UseFlag
from scheduling.models.receipt import EnergySource, Receipt
from scheduling.models.reservation import ConflictCause, Reservation, ReservationState, Series
from scheduling.models.scheduler import Scheduler
from scheduling.models.share import Entitlement, ShareSample
from scheduling.models.slurm import SlurmCluster, SlurmPartition
from scheduling.models.sweep import Dependency, Step, Sweep
from scheduling.models.task import CapturedEnvironment, Priority, Role, Task, TaskDefaults, TaskState
from scheduling.models.usage import UsageSummary
from scheduling.models.user import User
from scheduling.models.what_if import WhatIf
