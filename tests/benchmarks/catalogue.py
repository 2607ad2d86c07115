"""Taking in 10,000 GPUs: from a table, and from a cluster's nodes and pods once they have been fetched."""

import time

from hardware.importers.formats import read_files
from scheduling.services import nodes
from tests.support import build, kubernetes
from tests.support.clusters import connected, see, see_pods

NODES, PODS = 1250, 2500


class Catalogue:
    def __init__(self, site):
        self.site = site

    def measure(self):
        self.site.use()
        rows = (f"n{number},H100,8,64,512" for number in range(NODES))
        table = "\n".join(["name,gpu_model,gpus,cpus,memory_gb", *rows]).encode()
        self.import_s = _seconds(
            lambda: nodes.import_nodes(
                None, read_files([("nodes.csv", table)]).nodes, nodes.Destination("table")
            )
        )
        cluster = connected(build.user("admin", admin=True), build.project("vision"))
        seen = [kubernetes.node(f"k{number}") for number in range(NODES)]
        pods = [kubernetes.pod(f"p{number}", nodeName=f"k{number % NODES}") for number in range(PODS)]
        self.first_look_s, self.later_look_s = (
            _seconds(lambda: (see(cluster, *seen), see_pods(cluster, *pods))) for _ in range(2)
        )


def _seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
