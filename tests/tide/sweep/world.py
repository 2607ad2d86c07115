"""A small installation with one of everything, in which every private text holds a telltale word."""

from datetime import timedelta
from decimal import Decimal

from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from hardware.models import Pool, Site
from scheduling.core.digests import digest
from scheduling.engine.attribution import ExternalWork
from scheduling.models import Agent, Approver, Cluster, Login, NodeReport, Task
from scheduling.services import nodes, reservations, tasks
from scheduling.services.admin import cluster_setup, pools, prices, slurm_setup
from scheduling.services.carbon import options
from scheduling.services.nodes import agents, reporters
from scheduling.services.notifications import channels, feed
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.reservations import Action, Repeat
from scheduling.services.sync import external, logins
from scheduling.services.tasks import stops
from tests.support import booking, build, carbon, clusters, history, kubernetes, output, queueing
from tide.accounts.models import Invitation, Token
from tide.accounts.services import invitations, join_links, users

# For the project's members and the pool's approvers.
PRIVATE = {kind: f"private{kind}" for kind in ("purpose", "reason", "command", "variable", "output")}
# For nobody, once it is stored.
SECRET = "secretaddress"
HOUR = timedelta(hours=1)


class World:
    """Its attributes are the `$names` of routes.yaml."""

    long_name = "x" * 300

    def __init__(self):
        self.now = timezone.now().replace(minute=0, second=0, microsecond=0)
        self.start, self.end = ((self.now + hours * HOUR).isoformat() for hours in (100, 102))
        self.last_day = (self.now + 150 * HOUR).date().isoformat()
        self._add_people()
        self._add_hardware()
        self._add_reservations()
        self._add_tasks()
        self._add_sessions()
        self._add_notices()

    def _add_people(self):
        self.password, self.admin = build.PASSWORD, build.user("admin", admin=True)
        self.owner, self.teammate = build.user("owner", trusted=True), build.user("teammate")
        self.stranger, self.approver = build.user("stranger", trusted=True), build.user("approver")
        self.leaver = build.user("leaver")
        users.deactivate(self.leaver, by=self.admin)
        self.project = build.project("vision", self.owner, self.teammate)
        self.group, self.unused_group = self.project.group, build.group("unused")
        self.invitation_secret = invitations.invite(by=self.admin, invitee="a visitor", group=self.group)
        self.invitation = Invitation.objects.get()
        self.join_link, self.join_secret = join_links.make(self.project, by=self.owner, uses=9, role="member")
        self.password_link = self.teammate.password_path()
        Token.issue(self.owner, "old laptop")
        self.token = Token.objects.get()

    def _add_hardware(self):
        admin, main = self.admin, build.pool("main", nodes=[8, 8])
        self.site, self.unused_site = main.site, Site.objects.create(name="unused")
        build.pool("lab", nodes=[8, 8], backend="local")
        spare = build.pool("spare", nodes=[8, 8])
        build.pool("unused")
        self.node, self.broken_node = spare.nodes.order_by("name")
        self.gpu = self.node.gpus.first()
        nodes.take_gpu_out_of_service(admin, self.node, 1, "Memory errors")
        nodes.take_out_of_service(admin, self.broken_node, "No power")
        nodes.schedule_maintenance(admin, self.node, self.now + 50 * HOUR, self.now + 52 * HOUR, "Drivers")
        self.maintenance = self.node.allocations.get().maintenance
        self.policy = pools.save_policy(
            admin, None, {"pool": main, "name": "Research", "label": "use=research"}
        )
        self.cluster = clusters.connected(admin, self.project, kubernetes.node("pod-host"), pool="pods")
        self.unused_cluster = cluster_setup.save_cluster(
            admin, Cluster(), name="unused", site="default", context="unused"
        )
        self.slurm, _ = slurm_setup.issue_token(admin, "hill")
        carbon.give_hours(self.site, self.now - 3 * HOUR, [400] * 6 + [100] * 24)
        self.reporter, _ = reporters.issue(admin, "Spare machines", spare)
        self.join_token, _ = agents.issue_token(admin, "desks")
        self.workstation = build.node(self.join_token.pool, "desk", 2)
        Agent.objects.create(node=self.workstation, digest="unusable", version="1", seen_at=self.now)
        squatter = ExternalWork("0/7", self.workstation.pk, 1, [0], login="visitor", pid=7, process_start=1)
        external.record(self.join_token.pool.nodes.all(), [squatter])
        self.process = self.workstation.workloads.get()
        self.login = Login.objects.create(name="lab-user", user=self.owner, runs_tasks=True)
        self.link_secret = "from an agent"
        logins.record_proofs(self.node, [logins.Proof(digest(self.link_secret), "owner", "olive", 1001)])
        NodeReport.objects.create(node=self.node, at=timezone.now())
        self.price = prices.set_price(admin, main, "", self.now.date(), Decimal("1.50"), "EUR")
        prices.set_price(admin, Pool.named("lab"), "A100", self.now.date(), Decimal("0.0125"))
        options.set_board(admin, "Prototype", 500)
        Approver.objects.bulk_create(Approver(user=self.approver, pool=pool) for pool in Pool.objects.all())

    def _add_reservations(self):
        owner, admin, reason = self.owner, self.admin, PRIVATE["reason"]

        def asking(after_hours, **fields):
            start = self.now + after_hours * HOUR
            return booking.asking(2, start, start + 4 * HOUR, purpose=PRIVATE["purpose"], **fields)

        def decided(ask, *actions):
            made = reservations.request(owner, ask)
            for action in actions:
                made = reservations.act(admin, made.pk, action, reason)
            return made

        self.pending = decided(asking(10))
        self.rejected = decided(asking(10), Action.REJECT)
        self.approved = decided(asking(20), Action.APPROVE)
        self.running = decided(asking(0, pool="lab"), Action.APPROVE, Action.START)
        self.allocation, self.busy_node = self.approved.allocations.get(), self.running.allocations.get().node
        longer = {"end": self.approved.end + HOUR, "purpose": f"{PRIVATE['purpose']} again"}
        self.amendment = reservations.edit(owner, self.approved.pk, longer, reason).amendment
        repeat = Repeat("day", (self.now + 72 * HOUR).date())
        self.series = reservations.request_series(owner, asking(30), repeat).series
        past = history.booked(self.project, self.approved.pool, 2, self.now - 3 * HOUR, self.now - HOUR)
        self.receipt = history.receipt(past, kwh=2, grams=800)

    def _add_tasks(self):
        def submitted(name, **fields):
            words = {"command": f"echo {PRIVATE['command']}", "environment": {"KEY": PRIVATE["variable"]}}
            return tasks.submit(self.owner, queueing.spec(name, **words, **fields))

        self.task, self.unreachable = submitted("train", reservation=self.running.pk), submitted("stuck")
        self.deferred = submitted("patient", deferrable=True, resumable=True)
        plan_queue()
        output.prints(self.task, PRIVATE["output"])
        stops.stop(self.owner, Task.objects.get(name="stuck"))
        self.sweep = submitted("grid", each=[PRIVATE["command"], "b"], after=["train"]).sweep
        self.stopped = self.sweep.first_run
        stops.stop(self.owner, self.stopped)

    def _add_sessions(self):
        self.shell, self.notebook = (
            queueing.run(queueing.submit(self.owner, kind=kind, command="")) for kind in ("shell", "notebook")
        )
        output.prints(self.notebook, "Compute Tide: JupyterLab listens on 127.0.0.1:18000\n")

    def _add_notices(self):
        address = f"https://chat.invalid/{SECRET}"
        self.webhook = channels.save_webhook(self.admin, None, name="Chat", topics=["tasks"], url=address)
        self.delivery = channels.send_test(self.admin, self.webhook)
        self.notice, self.feed_key = self.owner.notices.first(), feed.issue(self.stranger)

    @property
    def nodes_csv(self):
        return SimpleUploadedFile("nodes.csv", b"name,gpu_model,gpus,cpus,memory_gb\nnew,A100,8,64,512\n")

    @property
    def intensities_csv(self):
        return SimpleUploadedFile("hours.csv", carbon.hours_csv(self.now, [300, 200]))

    @property
    def bookings_csv(self):
        rows = f"user,project,pool,gpus,start,end\nowner,vision,main,1,{self.start},{self.end}\n"
        return SimpleUploadedFile("bookings.csv", rows.encode())
