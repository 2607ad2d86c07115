import io
import socket

import pytest
from django.core.management import CommandError, call_command

from hardware.models import Gpu, Node, Pool
from tests.support.booking import book, states
from tests.support.build import at

pytestmark = pytest.mark.django_db


def tide(*arguments):
    call_command(*map(str, arguments), stdout=(output := io.StringIO()))
    return output.getvalue()


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "nodes.csv"
    path.write_text("name,gpu_model,gpus,cpus,memory_gb,colour\nmain-1,A100,4,64,512,red\n")
    return path


def test_it_says_what_it_did_and_what_it_did_not_read(table):
    output = tide("import_nodes", table.parent, "--pool", "lab", "--site", "north", "--backend", "local")
    assert output.splitlines() == [
        "New pool lab at north, local backend",
        "Add main-1 (GPUs: 4 × A100)",
        f"Note: Columns of {table} not read: 'colour'.",
        "1 node, 4 GPUs: 1 added, 0 changed, 0 unchanged, 0 skipped.",
    ]
    assert Pool.objects.get().host == socket.gethostname()


def test_the_decimal_mark_is_one_of_the_two_and_not_both(table):
    with pytest.raises(CommandError, match="invalid choice"):
        tide("import_nodes", table, "--pool", "lab", "--decimal", ".,")


def test_a_dry_run_saves_nothing(table):
    assert "nothing was saved" in tide("import_nodes", table, "--pool", "lab", "--dry-run")
    assert not Pool.objects.exists()


def test_one_bad_file_stops_the_whole_import(table):
    table.with_name("other.csv").write_text("name,gpus\nb,many\n")
    with pytest.raises(CommandError, match=r"other\.csv, row 2, field 'gpus': 'many' is not a number"):
        tide("import_nodes", table.parent, "--pool", "lab")
    assert not Node.objects.exists()


def test_shrinking_a_booked_node_needs_force(table, clock, pool, owner, admin):
    booking = book(owner, admin, 8, at(10), at(12))
    assert f"In the way: {booking}" in tide("import_nodes", table, "--pool", "main", "--dry-run")
    with pytest.raises(CommandError, match=str(booking)):
        tide("import_nodes", table, "--pool", "main")
    tide("import_nodes", table, "--pool", "main", "--force")
    assert states(booking) == ["conflict"]


def test_this_machine_can_be_imported_under_a_name():
    tide("import_nodes", "--this-machine", "--name", "desk", "--pool", "lab")
    assert Node.objects.get(name="desk").cpus >= 1


def test_an_export_needs_no_pool_to_import_back(pool, tmp_path):
    (tmp_path / "export.csv").write_text(tide("export_nodes", "--pool", "main"), encoding="utf-8")
    Node.objects.all().delete()
    tide("import_nodes", tmp_path / "export.csv")
    assert Gpu.objects.filter(node__pool=pool, model="A100", memory_gib=80).count() == 8


def test_exporting_an_unknown_pool_names_the_open_ones(pool):
    with pytest.raises(CommandError, match=r"There is no pool 'mian'\. The open pools are: main\."):
        tide("export_nodes", "--pool", "mian")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "Give files or folders"), (["absent.csv"], "absent.csv: It cannot be read")],
)
def test_a_missing_input_is_named(arguments, message):
    with pytest.raises(CommandError, match=message):
        tide("import_nodes", *arguments, "--pool", "lab")


def test_columns_are_mapped_and_bad_rows_skipped(table):
    table.write_text("Rechner,gpus\neins,2\nzwei,viele\n")
    output = tide("import_nodes", table, "--pool", "lab", "--column", "Rechner=name", "--skip-bad-rows")
    assert "row 3, field 'gpus'" in output
    assert Node.objects.get().name == "eins"
