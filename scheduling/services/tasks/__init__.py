"""What people do with tasks. Starting them is the queue's job, and running them is `sync`'s."""

from scheduling.services.tasks.create import draft, submit
from scheduling.services.tasks.pauses import pause, resume
from scheduling.services.tasks.retries import retry
from scheduling.services.tasks.spec import RoleSpec, TaskSpec
from scheduling.services.tasks.stops import stop
