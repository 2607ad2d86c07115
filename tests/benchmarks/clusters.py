"""What it costs to digest a large cluster's nodes and pods, once they have been fetched.

pytest -s tests/benchmarks/clusters.py
"""

import time
from contextlib import contextmanager

from django.utils import timezone

from scheduling.services.clusters import foreign
from tests.support import kubernetes
from tests.support.clusters import connected, see, see_pods

NODES, PODS = 1250, 2500


@contextmanager
def measured(what):
    began = time.process_time()
    yield
    print(f"{what}: {time.process_time() - began:.2f} s of CPU")


def test_a_look_at_ten_thousand_gpus(admin, project):
    cluster = connected(admin, project)
    nodes = [kubernetes.node(f"n{number}") for number in range(NODES)]
    pods = [kubernetes.pod(f"p{number}", nodeName=f"n{number % NODES}") for number in range(PODS)]
    for look in ("first look", "later look"):
        with measured(f"{NODES} nodes, {look}"):
            see(cluster, *nodes)
        with measured(f"{PODS} foreign pods, {look}"):
            see_pods(cluster, *pods)
    with measured("Blocked GPUs, for each pass of the queue"):
        assert len(foreign.blocked(timezone.now())) == PODS
