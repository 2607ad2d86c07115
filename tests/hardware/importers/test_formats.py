import json
import os

import psutil
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hardware.errors import BadFile
from hardware.importers import nvidia_smi, this_machine
from hardware.importers.formats import read_files, read_paths

GIB = 2**30
WORKER = {
    "name": "w1",
    "ip": "192.0.2.1",
    "labels": {"arch": "amd64", "not a key": "x"},
    "system_reserved": {"ram": 2 * GIB, "vram": GIB},
    "status": {
        "cpu": {"total": 32},
        "memory": {"total": 64 * GIB},
        "gpu_devices": [
            {"index": 0, "name": "RTX 4090 ", "vendor": 12, "memory": {"total": 24 * GIB}},
            {"index": 0, "name": "Radeon RX 7800", "vendor": "amd", "memory": {"total": 16 * GIB}},
        ],
    },
}
CHAMELEON = {
    "uid": "u-1",
    "node_name": "c1",
    "node_type": "gpu_a100",
    "version": "abc",
    "architecture": {"platform_type": "x86_64", "smt_size": 128, "smp_size": 2},
    "main_memory": {"ram_size": 256 * GIB},
    "processor": {"model": "EPYC", "clock_speed": 2450000000},
    "bios": {"vendor": "Acme", "version": "2.8"},
    "placement": {"rack": "R1", "node": 4},
    "storage_devices": [{"device": "sda", "size": 480 * 10**9}],
    "network_adapters": [{"device": "eno1", "rate": 25 * 10**9, "enabled": "true"}],
    "gpu": {"gpu": True, "gpu_count": 2, "gpu_model": "GA100 [A100 PCIe 40GB]", "gpu_vendor": "NVIDIA Corp."},
}
DEVICE = {"device_name": "pi", "device_type": "raspberrypi4-64", "authorized_projects": ["all"]}
KUBERNETES = {
    "kind": "Node",
    "metadata": {"name": "no", "labels": {"nvidia.com/gpu.count": "1"}},
    "spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]},
    "status": {"capacity": {"cpu": "4", "memory": "8Gi", "nvidia.com/gpu": "1"}},
}
GPU_XML = """<gpu id="00000000:{}:00.0"><product_name>{}</product_name>
<mig_mode><current_mig>{}</current_mig></mig_mode><mig_devices><mig_device/><mig_device/></mig_devices>
<fb_memory_usage><total>40960 MiB</total><used>512 MiB</used></fb_memory_usage>
<utilization><gpu_util>{}</gpu_util></utilization>
<temperature><gpu_temp>41 C</gpu_temp></temperature></gpu>"""
SMI_XML = (
    '<?xml version="1.0" ?><!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd"><nvidia_smi_log>'
    "<attached_gpus>4</attached_gpus>"
    f"{GPU_XML.format('81', 'A100', 'Enabled', 'N/A')}{GPU_XML.format('0A', 'A30', 'Disabled', '97 %')}"
    "</nvidia_smi_log>"
)
SMI_CSV = "index, name, memory.total [MiB], utilization.gpu [%]\n0, T4, 15360 MiB, 5 %\n1, T4, 15360, [N/A]\n"


def read(content, name=""):
    text = content if isinstance(content, str) else json.dumps(content)
    return read_files([("input.txt", text.encode())], name).nodes


def gpus(node):
    return [(gpu.index, gpu.vendor, gpu.model, gpu.usable_gib) for gpu in node.gpus]


@pytest.mark.parametrize(
    ("content", "source"),
    [
        (WORKER, "gpustack"),
        ({"items": [CHAMELEON]}, "chameleon"),
        ([DEVICE], "chi-edge"),
        ({"kind": "List", "items": [KUBERNETES]}, "kubernetes"),
        (yaml.safe_dump(KUBERNETES), "kubernetes"),
        (SMI_XML, "nvidia-smi"),
        (SMI_CSV, "nvidia-smi"),
        ("name,gpus\na,1\n", "table"),
    ],
)
def test_the_format_is_told_from_the_content(content, source):
    assert [node.source for node in read(content)] == [source]


def test_a_worker_keeps_its_mixed_gpus_less_what_the_system_reserves():
    (node,) = read(WORKER)
    assert gpus(node) == [(0, "NVIDIA", "RTX 4090", 23), (1, "AMD", "Radeon RX 7800", 15)]
    assert (node.usable_cpus, node.usable_memory_gib, node.architecture) == (32, 62, "x86_64")
    assert node.labels == {"arch": "amd64"}
    assert node.without_reserve().usable_memory_gib == 64
    assert gpus(node.without_reserve().with_at_most(1)) == [(0, "NVIDIA", "RTX 4090", 24)]


def test_a_chameleon_node_keeps_its_whole_specification():
    (node,) = read(CHAMELEON)
    assert gpus(node) == [(index, "NVIDIA", "A100 PCIe 40GB", 40) for index in (0, 1)]
    assert (node.source_id, node.source_version, node.node_type) == ("u-1", "abc", "gpu_a100")
    assert node.details == {
        "processor": {"model": "EPYC", "clock_ghz": 2.45, "sockets": 2},
        "bios": {"vendor": "Acme", "version": "2.8"},
        "placement": {"rack": "R1", "node": "4"},
        "storage": [{"device": "sda", "size_gb": 480}],
        "network": [{"device": "eno1", "rate_gbps": 25, "enabled": True}],
    }


@pytest.mark.parametrize(
    ("gpu", "count"),
    [(None, 0), (False, 0), ({"gpu": False}, 0), ({"gpu_count": 2}, 2), ([{"gpu_model": "P100"}] * 2, 2)],
)
def test_each_shape_of_chameleons_gpu_field_is_counted(gpu, count):
    assert len(read(CHAMELEON | {"gpu": gpu})[0].gpus) == count


def test_nvidia_smi_gives_boards_in_bus_order_and_counts_one_without_readable_slices_whole():
    (node,) = read(SMI_XML, name="lab-1")
    assert (node.name, gpus(node)) == ("lab-1", [(0, "NVIDIA", "A30", 40), (1, "NVIDIA", "A100", 40)])
    assert node.notes == ("GPU 1 is in MIG mode, and no slices are listed, so it counts as one GPU.",)


def test_nvidia_smi_reports_use_and_unknown_use_is_not_zero():
    busy, sliced = nvidia_smi.read_xml(SMI_XML, "f")
    assert (busy.utilisation_percent, busy.memory_used_mib, busy.temperature_celsius) == (97, 512, 41)
    assert sliced.utilisation_percent is None


def test_a_looping_nvidia_smi_gives_each_board_once():
    readings = nvidia_smi.read_csv((SMI_CSV + "0, T4, 15360 MiB, 80 %\n").encode(), "f")
    assert [each.utilisation_percent for each in readings] == [80, None]


def test_this_machine_is_described_with_what_nvidia_smi_says(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\ncat <<'END'\n{SMI_XML}\nEND\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    node = this_machine.describe("desk")
    assert (node.name, node.cpus, len(node.gpus)) == ("desk", psutil.cpu_count(), 2)


@pytest.mark.parametrize(
    "table",
    [
        "name,gpu_model,gpus,cpus,memory_gb\na,A100,2,64,512",
        "sn,cpu_milli,memory_mib,gpu,model\na,64000,524288,2,A100",
        "节点名称,GPU型号,GPU数量,CPU核数,内存（GB）\na,A100,2张,64核,512",
        "Hostname,GPU,CPU,Cores,RAM\na,2x A100,EPYC 7763,64,0.5 TB",
        "Server,GPU,# of GPUs,vCPUs,Memory\na,A100,2,64,512G",
    ],
)
def test_the_usual_headers_of_a_table_are_understood(table):
    (node,) = read(table)
    assert (node.name, node.usable_cpus, node.usable_memory_gib) == ("a", 64, 512)
    assert [gpu.model for gpu in node.gpus] == ["A100", "A100"]


def test_a_row_can_mix_models():
    (node,) = read("name,gpu_model,vram\na,1x RTX 4090 + MI100 x 2,24|32|32")
    assert gpus(node) == [(0, "NVIDIA", "RTX 4090", 24), (1, "AMD", "MI100", 32), (2, "AMD", "MI100", 32)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,gpu_model\na,A100", "row 2, field 'gpus': The row names a GPU model but not how many"),
        ("name,gpus,gpu_model\na,4,2x A100", "It says 4 GPUs, but the model's cell has 2"),
        ("name,gpus\na,-1", "'-1' is less than 0"),
        ("name,gpus\n,1", "row 2, field 'name': It is empty"),
        ("name,owner\na,b", "No column for gpus, cpus or memory"),
        ("name,gpus,taints\na,1,x=y:Never", "field 'taints': The effect 'Never'"),
        ([WORKER, WORKER | {"status": {"memory": {"total": "lots"}}}], "item 2, field 'status.memory.total'"),
        (WORKER | {"name": "a\0"}, "cannot be shown"),
        ({"hello": 1}, "not in a known format"),
        ('{"name": "a",\n}', "not valid JSON"),
        ("[" * 100_000, "nested deeper than the limit"),
        ("[" * 70 + "]" * 70, "nested deeper than the limit"),
        ("kind: " + "[" * 70 + "]" * 70, "nested deeper than the limit"),
        ("kind: &a [x]\nitems: [*a, *a]", "aliases are not read"),
        ("{}" * 50_001, "limit of 50,000 documents"),
        ("[" + "1," * 2_000_000, "limit of 2,000,000 values"),
        ("items:\n" + "- a\n" * 300_000, "limited to 300,000 values"),
        ("<a>" * 100, "nested deeper than the limit"),
        ('<!DOCTYPE a [<!ENTITY x "y">]><nvidia_smi_log>&x;</nvidia_smi_log>', "declares XML entities"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_inventory_is_refused_naming_file_row_and_field(content, message):
    with pytest.raises(BadFile, match=r"^input\.txt") as refusal:
        read(content)
    assert message in str(refusal.value)


def test_a_folder_is_read_to_any_depth_and_says_what_it_skipped(tmp_path):
    (tmp_path / "nodes").mkdir()
    (tmp_path / "nodes/c1.json").write_text(json.dumps(CHAMELEON))
    (tmp_path / "site.json").write_text('{"type": "site"}')
    (tmp_path / "README.md").write_text("Our nodes")
    (tmp_path / "._c1.json").write_bytes(b"\0\5")
    inventory = read_paths([tmp_path, tmp_path / "nodes/c1.json"])
    assert ([node.name for node in inventory.nodes], len(inventory.skipped)) == (["c1"], 2)


ODD = st.sampled_from(
    [None, True, -1, 0.5, 1e300, float("nan"), "", "x", "\ud800", "9" * 30, [], [1], {"a": 1}]
)


@settings(max_examples=300)
@given(st.sampled_from([WORKER, CHAMELEON, DEVICE, KUBERNETES]), ODD, st.randoms(use_true_random=False))
def test_an_odd_value_anywhere_gives_a_sane_node_or_a_refusal(document, odd, random):
    def spoil(value):
        if not isinstance(value, dict | list):
            return odd
        copy, place = value.copy(), random.choice(list(value) if type(value) is dict else range(len(value)))
        copy[place] = odd if random.random() < 0.2 else spoil(value[place])
        return copy

    try:
        nodes = read(spoil(document))
    except BadFile:
        return
    assert nodes[0].name.isprintable()
    assert 0 <= (nodes[0].usable_memory_gib or 0) <= 256


@pytest.mark.parametrize(
    ("folder", "nodes", "boards"),
    [
        ("gpustack", 40, 183),
        ("chameleon/tacc", 28, 37),
        ("chameleon/uc", 16, 28),
        ("chameleon/ncar", 4, 0),
        ("chameleon/history", 4, 6),
        ("kubernetes", 4, 1),
        ("nvidia-smi", 10, 17),
        ("tables", 1213, 6212),
    ],
)
def test_real_inventories_have_their_known_counts(shared, folder, nodes, boards):
    found = read_paths([shared / "data/inventory" / folder]).nodes
    assert (len(found), sum(len(node.gpus) for node in found)) == (nodes, boards)
