"""What is going on when the demo opens: something in every state."""

import random
from datetime import UTC, datetime, time, timedelta

import time_machine
from django.utils import timezone

from hardware.models import Node
from scheduling.services import nodes, reservations
from scheduling.services.admin import classes
from scheduling.services.imports.bookings import Options, import_bookings
from scheduling.services.queue.cycle import plan_queue
from scheduling.services.reservations import Action, Repeat
from scheduling.services.reservations.timekeeping import start_reservations
from tide.demo import samples
from tide.demo.people import Cast
from tide.demo.work import book, book_lender, book_something, request, spec_for, submit, submit_borrower

HOUR = timedelta(hours=1)


def arrange(cast: Cast, rng: random.Random) -> None:
    hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    tomorrow = hour.replace(hour=9) + 24 * HOUR
    _lending(cast, hour)
    _running(cast, hour)
    _upcoming(cast, tomorrow)
    _import_sheet(cast, tomorrow)
    _teach(cast)
    for step in range(2, 7 * 24, 7):
        book_something(cast, hour + step * HOUR, rng)
    _undecided(cast, tomorrow + 24 * HOUR)
    _closed(cast, hour, tomorrow)
    _change_hardware(cast)
    _queue(cast)


def _lending(cast: Cast, hour: datetime) -> None:
    """Two tasks borrow a reservation's idle GPUs, and then its owner wants half of them back."""
    lender = book_lender(cast, hour, 20)
    start_reservations()
    for name in ("transcribe-a", "transcribe-b"):
        submit_borrower(cast, name, "speech", 6)
    plan_queue()
    submit(cast, "evaluate-release", lender.project.name, 4, 3, reservation=lender.pk)


def _running(cast: Cast, hour: datetime) -> None:
    own = book(cast, spec_for("segmentation", "Training", 8, hour, 9, gpu_model="A100 SXM4"))
    large = book(cast, spec_for("pretraining", "Training", 16, hour, 30, node_count=2))
    book(cast, spec_for("segmentation", "Workstations", 2, hour, 6, task_type="debugging"))
    book(cast, spec_for("speech", "Inference", 4, hour, 20, task_type="evaluation"))
    start_reservations()
    submit(cast, "segment-large", "segmentation", 4, 5, reservation=own.pk)
    submit(cast, "pretrain-7b", "pretraining", 8, 18, replicas=2, reservation=large.pk)
    reservations.edit(
        own.owner, own.pk, {"end": own.end + 3 * HOUR}, "The last epochs are slower than planned."
    )


def _upcoming(cast: Cast, tomorrow: datetime) -> None:
    book(cast, spec_for("pretraining", "Training", 32, tomorrow + 48 * HOUR, 20, node_count=4))
    daily = spec_for("video-models", "Workstations", 2, tomorrow, 3, task_type="evaluation")
    reservations.request_series(
        cast.leads["video-models"], daily, Repeat("day", (tomorrow + 96 * HOUR).date())
    )
    window = tomorrow + 22 * HOUR, tomorrow + 28 * HOUR
    nodes.schedule_maintenance(cast.admin, Node.objects.get(name="a100-02"), *window, "Driver upgrade")
    small = book(
        cast, spec_for("segmentation", "Batch North", 2, tomorrow + 72 * HOUR, 8, task_type="evaluation")
    )
    its_node = [small.allocations.get().node_id]  # asking for that very node moves it to another
    book(cast, spec_for("protein-folding", "Batch North", 8, small.start, 8, named_nodes=its_node))
    device = [Node.objects.get(name="jetson-01").pk]
    book(
        cast,
        spec_for("video-models", "Edge bench", 0, tomorrow, 8, named_nodes=device, task_type="evaluation"),
    )


def _import_sheet(cast: Cast, tomorrow: datetime) -> None:
    sheet = samples.bookings(tomorrow.date() + timedelta(days=5))
    import_bookings(cast.admin, sheet, "bookings.csv", Options(zone=UTC))


def _teach(cast: Cast) -> None:
    weekly = classes.ClassSpec(
        name="deep-learning-101",
        pool="Inference",
        seats=16,
        gpus=4,
        weekday=1,
        start=time(14),
        end=time(17),
        weeks=4,
    )
    project, _ = classes.set_up(cast.admin, weekly)
    classes.add_students(project, "applicant", by=cast.admin)


def _undecided(cast: Cast, day: datetime) -> None:
    request(cast, spec_for("protein-folding", "Training", 16, day + 30 * HOUR, 12, node_count=2))  # collides
    for project, pool, gpus, after_hours in [
        ("segmentation", "Training", 4, -6),
        ("气象预报", "Batch North", 8, 0),
        ("speech", "Batch North", 8, 4),
        ("video-models", "Workstations", 4, 5),
    ]:
        request(cast, spec_for(project, pool, gpus, day + after_hours * HOUR, 10, task_type="fine-tuning"))


def _closed(cast: Cast, hour: datetime, tomorrow: datetime) -> None:
    refused = request(cast, spec_for("segmentation", "Inference", 8, tomorrow, 120))
    reservations.act(cast.admin, refused.pk, Action.REJECT, "Please use Training for runs this long.")
    dropped = request(cast, spec_for("segmentation", "Training", 2, tomorrow, 4, task_type="debugging"))
    reservations.act(dropped.owner, dropped.pk, Action.CANCEL)
    with time_machine.travel(hour - 30 * HOUR):
        request(cast, spec_for("segmentation", "Training", 1, hour - 26 * HOUR, 3))  # and nobody decides it


def _change_hardware(cast: Cast) -> None:
    busy = Node.objects.get(name="ws-01")
    nodes.take_out_of_service(cast.admin, busy, "A fan is failing", handling=nodes.Handling.WAIT)
    nodes.take_gpu_out_of_service(
        cast.admin, Node.objects.get(name="l40s-02"), 7, "Memory errors", handling=nodes.Handling.FORCE
    )


def _queue(cast: Cast) -> None:
    submit(cast, "smoke-test", "segmentation", 1, 0.02, pools=["Inference"])
    failing = "echo 'loading shard 3 of 8'; echo 'error: shard 3 is missing' >&2; exit 1"
    submit(cast, "convert-shards", "speech", 1, 0.2, pools=["Inference"], command=failing, retries=1)
    submit(cast, "fold-batch", "protein-folding", 8, 3, pools=["Batch North"], deferrable=False)
    submit(cast, "rank-clips", "video-models", 4, 2, pools=["Training"], preemptible=True)
    submit(cast, "lr-search", "speech", 4, 1.5, pools=["Training"], array="1-8%4")
    submit(cast, "pick-best", "speech", 1, 0.2, pools=["Training"], after=["lr-search"])
    for name, part in {"serve-captions": 0.5, "probe-layers": 0.25, "label-clips": 0.25}.items():
        submit(cast, name, "video-models", part, 6, pools=["Inference"], gpu_model="L40S")
    submit(cast, "scale-test", "pretraining", 8, 2, replicas=4, pools=["Training"], priority="high")
    for name, project, pools in [
        ("nightly-embeddings", "segmentation", ["Training", "Batch North"]),
        ("ensemble-forecast", "气象预报", ["Batch North"]),
        ("caption-archive", "video-models", ["Inference"]),
    ]:
        submit(cast, name, project, 4, 2, pools=pools, deferrable=True, priority="low")
    due = timezone.now() + 9 * HOUR
    submit(cast, "weekly-report", "segmentation", 2, 1, pools=["Batch North"], priority="low", deadline=due)
    due += 96 * HOUR
    submit(cast, "long-finetune", "segmentation", 2, 20, pools=["Inference"], resumable=True, deadline=due)
