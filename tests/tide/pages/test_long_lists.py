import pytest

from tests.support import build


@pytest.mark.parametrize(
    ("path", "field", "separator"),
    [
        ("/tasks/new/", "tolerations", "\n"),
        ("/tasks/new/", "environment", "\r\n"),
        ("/reservations/new/", "named_nodes", ","),
        ("/nodes/new/", "taints", "\n"),
    ],
)
def test_a_list_in_a_form_is_counted_before_its_entries_are_checked(
    client, admin, pool, path, field, separator
):
    build.node(build.pool("tainted", backend="local"), "special", taints=["team=a:NoSchedule"])
    client.force_login(admin)
    page = client.post(path, {field: separator.join("?" * 5000)})
    assert page.context["form"].errors[field] == ["This has 5,000 entries. At most 1,000 are allowed."]
