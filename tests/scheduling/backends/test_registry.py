import re
import subprocess
import sys
from pathlib import Path

import pytest

from scheduling.backends import registry
from scheduling.backends.capabilities import Capabilities
from scheduling.backends.manual import ManualBackend
from scheduling.errors import Invalid
from scheduling.services.admin import pools
from tests.support import build

ROOT = Path(__file__).parents[3]
MAY_NAME_A_BACKEND = (
    *("scheduling/backends/", "templates/backends/", "tide/demo/"),
    *("scheduling/services/admin/cluster_setup.py", "scheduling/models/cluster.py"),
    "scheduling/services/admin/slurm_setup.py",
    *("tide/pages/clusters/", "templates/clusters/", "tide/api/resources/clusters.py"),
    "tide/client/records.py",  # for servers that do not say which pools run tasks
)
NAME = "|".join(registry.BACKENDS)
NAMES_A_BACKEND = re.compile(
    rf"""backend\w*\s*(=|==|!=|(not\s+)?in)\s*[(\[{{]?["']({NAME})["']"""
    rf"|(registry\.|registry import .*)({NAME.upper()})\b"
    r"""|\.in_cluster\b|__in_cluster\b|in_cluster=|["']in_cluster["']"""
    r"|\bif (not )?[\w.]*pool\.host\s*(:|%})"
)


@pytest.mark.parametrize(
    "line",
    [
        '{% if pool.backend == "local" %}',
        'Pool.objects.exclude(backend="manual")',
        'nodes.filter(pool__backend__in=["kubernetes"])',
        "if pool.backend == registry.LOCAL.name:",
        'if hasattr(pool, "in_cluster"):',
        "if task.pool.host:",
    ],
)
def test_the_search_finds_each_way_of_naming_a_backend(line):
    assert NAMES_A_BACKEND.search(line)


def test_only_backends_and_their_set_up_pages_name_a_backend():
    offenders = [
        f"{path}: {line.strip()}"
        for package in ("hardware", "scheduling", "templates", "tide")
        for file in (ROOT / package).rglob("*")
        if file.suffix in (".py", ".html") and "migrations" not in file.parts
        if not (path := str(file.relative_to(ROOT))).startswith(MAY_NAME_A_BACKEND)
        for line in file.read_text().splitlines()
        if NAMES_A_BACKEND.search(line)
    ]
    assert offenders == []


def test_loading_the_registry_does_not_load_the_kubernetes_client():
    code = (
        "import django, sys; django.setup(); import scheduling.backends.registry; "
        "print('kubernetes' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "False"


def test_a_pool_can_have_any_backend_in_the_registry_and_no_other(db, monkeypatch):
    admin = build.user("ada", admin=True)
    fields = {"name": "Batch", "site": build.pool().site, "backend": "batch"}
    with pytest.raises(Invalid, match="There is no backend 'batch'"):
        pools.save_pool(admin, None, fields)

    class Batch(ManualBackend):
        name, capabilities = "batch", Capabilities(runs_tasks=True)

    monkeypatch.setitem(registry.BACKENDS, "batch", Batch())
    assert registry.capabilities(pools.save_pool(admin, None, fields)).runs_tasks
    assert "batch" in registry.backends_with(runs_tasks=True)
