"""One control plane serves these tests, and is emptied after each."""

import pytest

from hardware.models import Policy
from scheduling.models import Cluster
from scheduling.services.admin import cluster_setup
from tests.support import build
from tests.support.control_plane import ControlPlane


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if "control_plane" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("kubernetes"))


@pytest.fixture(scope="package")  # even an idle one keeps the processor busy
def control_plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("kubernetes"))
    try:
        plane.start()
        yield plane
    finally:
        plane.close()


@pytest.fixture
def kube(control_plane, settings):
    settings.TIDE_KUBECONFIG = str(control_plane.kubeconfig)
    yield control_plane
    control_plane.empty()


@pytest.fixture
def pool(db):
    """The pool "main", whose policy keeps outsiders off its nodes. It has none until they are discovered."""
    made = build.pool("main")
    Policy.objects.create(pool=made, name="booked", label="tier=booked", taint="booked=main")
    return made


@pytest.fixture
def observed(kube, admin, pool, project):
    """A cluster that has just been connected."""
    cluster = cluster_setup.save_cluster(admin, Cluster(), name="lab", site="default", context="test")
    cluster_setup.connect_pool(admin, cluster, "main")
    cluster_setup.save_namespace(admin, cluster, project, namespace="vision")
    return cluster


@pytest.fixture
def cluster(observed, admin):
    return cluster_setup.save_cluster(admin, observed, observe_only=False)
