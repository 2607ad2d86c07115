import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardware.errors import BadFile
from hardware.importers.formats import read_files, read_paths
from hardware.importers.slurm import syntax

SLURM_CONF = """
ClusterName=hill
Include /etc/slurm/accounting.conf
NodeName=DEFAULT Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=262144
nodename=gpu[08-10] Gres=gpu:4,shard:16 \\
    Feature="ib,nvlink"   # the new rack
NodeName=big CPUs = 96 RealMemory=1048576 MemSpecLimit=4096 Gres=gpu:h100_80gb:2,gpu:l4:1
NodeName=cpu1,cpu2 Procs=8
#NodeName=old Gres=gpu:8
DownNodes=cpu2 State=DRAIN Reason="a fan"
NodeSet=linked Feature=nvlink
PartitionName=DEFAULT MaxTime=UNLIMITED
PartitionName=debug Nodes=gpu08,big
PartitionName=gpu Nodes=linked Default=YES
PartitionName=all Nodes=ALL
"""
GRES_CONF = """
AutoDetect=off
NodeName=gpu[08-09] Name=gpu Type=a100 File=/dev/nvidia[0-3]
NodeName=gpu10 Name=gpu Type=v100 File=/dev/nvidia[0-2]
NodeName=gpu10 Name=gpu Type=t4 File=/dev/nvidia3
NodeName=gpu[08-10] Name=shard Count=16
"""
SCONTROL = """$ scontrol show nodes
NodeName=g1 Arch=x86_64 CoresPerSocket=8
   CPUAlloc=0 CPUErr=0 CPUTot=16 CPULoad=0.01 Features=intel,v100
   Gres=gpu:2
   OS=Linux RealMemory=65536 AllocMem=0 Sockets=2 Boards=1
   State=IDLE* ThreadsPerCore=1
   Reason=set by hand State=IDLE Gres=gpu:9 [root@2016-01-01T10:00:00]

NodeName=g2 Arch=aarch64 CoresPerSocket=72
   CPUAlloc=8 CPUEfctv=70 CPUTot=72 CPULoad=1.00
   AvailableFeatures=(null)
   Gres=gpu:nvidia_gh200_96gb:1(S:0,2-3),mps:100(S:0)
   RealMemory=491520 AllocMem=0
   State=MIXED+PLANNED ThreadsPerCore=1
   Partitions=arm,all
   AllocTRES=
"""
SINFO_LONG = """Mon Jan  7 08:00:00 2030
NODELIST   NODES PARTITION       STATE CPUS    S:C:T MEMORY TMP_DISK WEIGHT AVAIL_FE REASON
a1             1      long        idle   32   2:16:1  65536        0      1   (null) none
a1             1     main*        idle   32   2:16:1  65536        0      1   (null) none
a2             1      long     drained   32   2:16:1  65536        0      1 cascadel Kill task failed
"""


def read(*texts):
    inventory = read_files((f"file{number}", text.encode()) for number, text in enumerate(texts))
    return {node.name: node for node in inventory.nodes}, inventory.notes


def models(node):
    return [gpu.model for gpu in node.gpus]


@pytest.mark.parametrize("texts", [(SLURM_CONF, GRES_CONF), (GRES_CONF, SLURM_CONF.replace("\n", "\r\n"))])
def test_slurm_conf_gives_nodes_and_gres_conf_their_types(texts):
    nodes, notes = read(*texts)

    assert {name: (node.pool, models(node)) for name, node in nodes.items()} == {
        "gpu08": ("gpu", ["a100"] * 4),
        "gpu09": ("gpu", ["a100"] * 4),
        "gpu10": ("gpu", ["v100"] * 3 + ["t4"]),
        "big": ("debug", ["h100_80gb", "h100_80gb", "l4"]),
        "cpu1": ("all", []),
        "cpu2": ("all", []),
    }
    assert (nodes["gpu08"].cpus, nodes["gpu08"].memory_gib) == (64, 256)
    assert nodes["gpu08"].labels == {"ib": "true", "nvlink": "true"}
    assert (nodes["big"].usable_cpus, nodes["big"].usable_memory_gib) == (96, 1020)
    assert (nodes["big"].gpus[0].vendor, nodes["big"].gpus[0].memory_gib) == ("NVIDIA", 80)
    assert [nodes[name].reservable for name in ("cpu1", "cpu2")] == [True, False]
    assert "accounting.conf" in notes[0]


def test_a_folder_of_slurms_is_read_without_its_other_files(tmp_path):
    for name, text in {"slurm": SLURM_CONF, "gres": GRES_CONF, "cgroup": "ConstrainCores=yes"}.items():
        (tmp_path / f"{name}.conf").write_text(text)

    assert len(read_paths([tmp_path]).nodes) == 6


@pytest.mark.parametrize("text", [SCONTROL, SCONTROL.replace("\n   ", " ")])
def test_scontrol_is_read_from_old_and_new_releases(text):
    nodes, _ = read(text)

    old, new = nodes["g1"], nodes["g2"]
    assert (models(old), old.cpus, old.memory_gib, old.reservable) == (["v100"] * 2, 16, 64, False)
    assert (models(new), new.cpus, new.pool, new.reservable) == (["nvidia_gh200_96gb"], 70, "arm", True)
    assert (new.gpus[0].memory_gib, new.architecture) == (96, "aarch64")


def test_sinfo_counts_a_node_in_two_partitions_once_and_says_that_it_lacks_gpus():
    nodes, notes = read(SINFO_LONG)

    assert [(n.pool, n.cpus, n.lists_gpus, n.reservable) for n in nodes.values()] == [
        ("main", 32, False, True),
        ("long", 32, False, False),
    ]
    assert "does not list GPUs" in notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "NODELIST|PARTITION|GRES |CPUS\nr[1-2]n[1-2]|gpu*|gpu:a40:2(S:0-1) |48+\nc1|cpu|(null) |8\n",
        "PARTITION GRES NODES NODELIST\ngpu* gpu:a40:2 4 r1n[1,2],r2n[1-2]\ncpu (null) 1 c1\nnew (null) 0 \n",
    ],
)
def test_sinfo_is_read_by_its_titles(text):
    nodes, _ = read(text)

    assert {name: len(node.gpus) for name, node in nodes.items()} == {
        **dict.fromkeys(["r1n1", "r1n2", "r2n1", "r2n2"], 2),
        "c1": 0,
    }


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (GRES_CONF, "Give slurm.conf as well"),
        ("\nNodeName=n[4-1]", "line 2: .* not a range"),
        ("NodeName=n[1-", "not a list of hosts"),
        ("NodeName=n[1-999999999]", "limit of 50,000"),
        ("NodeName=n1\nNodeName=n[1-2]", "n1 is defined twice"),
        ("NodeName=n1 RealMemory=64G", "node n1: '64G' is not a number"),
        ("NodeName=n1 Gres=gpu:999999999", "at most 63 GPUs"),
        ("NODELIST GRES CPUS\nn1 gpu:nvidia_a100-sxm464", "run together"),
    ],
)
def test_a_fault_is_named_with_its_place(text, problem):
    with pytest.raises(BadFile, match=problem):
        read(text)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        *(("gpu", 1), ("gpu:2", 2), ("gpu:2080:3", 3), ("gpu:a100", 1), ("gres:gpu:a100:2", 2)),
        *(("gres/gpu:a100:2", 2), ("gres/gpu=2", 2), ("gres/gpu:1g.10gb=3", 3), ("gpumem:40", 0), ("N/A", 0)),
        ("cpu=8,mem=1G,gres/gpu=3,gres/gpu:a100=2,gres/gpu:t4=1,gres/gpuutil=80", 3),
    ],
)
def test_every_spelling_of_gpus_is_counted(text, count):
    assert syntax.gpu_count(text) == count


@given(st.sampled_from([SLURM_CONF, SCONTROL, SINFO_LONG]), st.data())
def test_a_spoilt_file_is_read_or_refused_but_never_crashes(text, data):
    at, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 30))
    spoilt = text[:at] + data.draw(st.text('[]=,:-"\\\n 9|*#', max_size=4)) + text[at + length :]
    try:
        nodes, _ = read(spoilt)
    except BadFile as error:
        nodes = {"refused": error.problem}
    assert all(nodes.values())
