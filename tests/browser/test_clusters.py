from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from scheduling.models import Cluster
from scheduling.services.admin import slurm_setup
from tests.support import booking, kubernetes, slurm_looks
from tests.support.clusters import see, see_pods
from tests.support.pages import assert_accessible, sign_in


def test_an_admin_connects_a_cluster_looks_it_over_and_starts_enforcing(live_server, page, admin):
    sign_in(page, live_server, admin)
    page.goto(f"{live_server.url}/clusters/")
    page.get_by_role("link", name="Connect Kubernetes").click()
    for label, text in (("Name", "lab"), ("Site", "north"), ("Kubeconfig context", "lab")):
        page.get_by_label(label).fill(text)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Connect a pool").click()
    page.get_by_label("Pool").fill("training")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("rowheader", name="training")).to_be_visible()

    cluster = Cluster.objects.get()
    see(cluster, kubernetes.node("gpu-1"), kubernetes.node("gpu-2"))
    see(cluster, kubernetes.node("gpu-1"), kubernetes.node("gpu-2", ready=False))
    see_pods(cluster, kubernetes.pod("old-notebook", 2, nodeName="gpu-1"))
    cluster.nodes.update(drift=["set label tier=booked", "set taint booked=training:NoSchedule"])
    page.reload()
    assert_accessible(page)

    page.get_by_role("button", name="Start enforcing").first.click()
    page.locator("#mode").get_by_role("button", name="Start enforcing").click()
    expect(page.get_by_text("lab is enforced now.")).to_be_visible()


def test_an_admin_connects_slurm_sees_what_would_change_and_starts_enforcing(live_server, page, admin, owner):
    sign_in(page, live_server, admin)
    page.goto(f"{live_server.url}/clusters/")
    page.get_by_role("link", name="Connect Slurm").click()
    page.get_by_label("Name").fill("gpu-cluster")
    page.get_by_role("button", name="Get a join token").click()
    expect(page.locator("main")).to_contain_text("--slurm")

    cluster, now = slurm_looks.Cluster(owner), timezone.now()
    slurm_setup.set_mode(admin, cluster.row, observe_only=True)
    made = booking.book(owner, admin, 1, now + timedelta(hours=2), now + timedelta(hours=4), pool="gpu")
    cluster.look()
    page.get_by_role("link", name="Go to gpu-cluster").click()
    expect(page.get_by_text("scontrol create reservation")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("button", name="Start enforcing").first.click()
    page.locator("#mode").get_by_role("button", name="Start enforcing").click()
    expect(page.get_by_text("gpu-cluster is now enforced.")).to_be_visible()
    cluster.look(2)
    page.goto(live_server.url + made.get_absolute_url())
    expect(page.locator("main")).to_contain_text(f"sbatch --reservation={cluster.row.prefix}{made.pk}")
