"""Time the hardware pages with 1,250 nodes of 8 GPUs, half of them in use.

TIDE_DATA_DIR=$(mktemp -d) python -m tests.benchmarks.browsing
"""

import os
import time
from datetime import timedelta
from statistics import median

import django

PATHS = (
    "/nodes/",
    "/nodes/?gpu_model=A100&free_now=on",
    "/nodes/?search=a100+rack&sort=-free_gpus",
    "/nodes/?sort=gpu_memory&page=25",
    "/nodes/1/",
    "/pools/",
    "/pools/main/",
    "/api/v1/nodes",
)


def fill():
    from hardware.importers.description import NodeDescription, boards
    from hardware.models import Node
    from scheduling.engine.fleet import Part
    from scheduling.services import ledger, nodes
    from tests.support import build
    from tests.support.booking import ask

    owner = build.user("owner")
    models = ("A100", "H100", "L40S")
    described = [NodeDescription(f"rack-{n}", "table", gpus=boards(8, models[n % 3])) for n in range(1250)]
    nodes.import_nodes(None, described, nodes.Destination("main"))
    with ledger.locked() as now:
        holder = ask(owner, 1, now, now + timedelta(days=8))
        ledger.add(
            [
                ledger.draft(holder, Part(pk, 255), "main", start, start + timedelta(hours=20))
                for pk in Node.objects.values_list("id", flat=True)[:625]
                for start in (now + timedelta(days=day) for day in range(8))
            ]
        )
    return owner


def main():
    from django.test import Client

    from tide.management.base import prepare_database

    prepare_database()
    client = Client(headers={"host": "localhost"})
    client.force_login(fill())
    for path in PATHS:
        spent_ms = []
        for _ in range(5):
            began = time.process_time()
            assert client.get(path).status_code == 200
            spent_ms.append(1000 * (time.process_time() - began))
        print(f"{median(spent_ms):4.0f} ms of CPU  {path}")


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tide.settings")
    django.setup()
    main()
