from decimal import Decimal
from typing import Any

from django.utils import timezone

from hardware.importers.description import NodeDescription, boards
from hardware.models import Pool
from scheduling.services.admin import people, pools, prices
from scheduling.services.imports.nodes import Destination, import_nodes
from tide.demo.people import Cast

SITES = {"Frankfurt": ("Germany", 1.3), "Edinburgh": ("Scotland", 1.15), "San Jose": ("California", 1.2)}

# Nodes are (name, how many, GPUs each, model, GiB per GPU, CPUs, GiB of memory).
POOLS: dict[str, tuple[str, dict[str, Any], list[tuple[str, int, int, str, int, int, int]]]] = {
    "Training": (
        "Frankfurt",
        {"type": "training", "backend": "local", "longest_reservation_hours": 168},
        [("h100", 4, 8, "H100 SXM", 80, 192, 2048), ("a100", 2, 8, "A100 SXM4", 80, 128, 1024)],
    ),
    "Workstations": (
        "Frankfurt",
        {"type": "interactive", "auto_approve_gpus": 2, "auto_approve_hours": 12, "horizon_days": 30},
        [("ws", 4, 4, "RTX 4090", 24, 64, 256)],
    ),
    "Lab": (
        "Frankfurt",
        {"type": "interactive", "backend": "agent", "stop_grace_minutes": 1},
        [("lab", 1, 4, "RTX 4090", 24, 32, 256)],
    ),
    "Batch North": (
        "Edinburgh",
        {"type": "batch", "backend": "local", "defer_by_default": True, "longest_task_hours": 48},
        [("north", 3, 8, "A100 SXM4", 80, 128, 1024)],
    ),
    "Inference": (
        "San Jose",
        {
            "type": "inference",
            "backend": "local",
            "gpu_sharing": True,
            "auto_approve_gpus": 1,
            "auto_approve_hours": 4,
        },
        [("l40s", 2, 8, "L40S", 48, 96, 768), ("mi300x", 1, 8, "MI300X", 192, 192, 2048)],
    ),
}
PRICES = [("Training", "H100", "2.40"), ("Training", "A100", "1.10"), ("Batch North", "any", "0.80")]


def create(cast: Cast) -> None:
    admin = cast.admin
    sites = {
        name: pools.save_site(admin, None, {"name": name, "region": region, "pue": pue})
        for name, (region, pue) in SITES.items()
    }
    for name, (site, rules, racks) in POOLS.items():
        pools.save_pool(admin, None, {"name": name, "site": sites[site], **rules})
        import_nodes(admin, [node for rack in racks for node in _rack(*rack)], Destination(name))
    import_nodes(admin, _devices(), Destination("Edge bench", "Edinburgh"))
    training = Pool.objects.get(name="Training")
    policy = {"name": "Training only", "label": "workload=training", "taint": "dedicated=training"}
    pools.save_policy(admin, None, {"pool": training, **policy})
    people.set_approverships(cast.leads["pretraining"], [training], by=admin)
    for name, model, rate in PRICES:
        prices.set_price(
            admin, Pool.objects.get(name=name), model, timezone.localdate(), Decimal(rate), "EUR"
        )


def _rack(
    stem: str, count: int, gpus: int, model: str, gpu_gib: int, cpus: int, memory_gib: int
) -> list[NodeDescription]:
    return [
        NodeDescription(
            f"{stem}-{number:02}",
            "table",
            gpus=boards(gpus, model, memory_gib=gpu_gib),
            cpus=cpus,
            memory_gib=memory_gib,
            node_type=f"gpu_{stem}",
            architecture="x86_64",
            address=f"{stem}-{number:02}.example.org",
        )
        for number in range(1, count + 1)
    ]


def _devices() -> list[NodeDescription]:
    return [
        NodeDescription(
            f"jetson-{number:02}",
            "edge",
            cpus=8,
            memory_gib=32,
            architecture="aarch64",
            device_type="jetson-agx-orin",
            profiles=("camera",),
            owning_project="video-models",
            authorized_projects=allowed,
        )
        for number, allowed in enumerate([("all",), ("segmentation",)], start=1)
    ]
