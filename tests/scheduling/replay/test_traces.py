from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardware.errors import BadFile
from scheduling.replay.comparison import compare
from scheduling.replay.sacct import read_sacct
from scheduling.replay.sources import read_source
from scheduling.replay.swf import read_swf
from scheduling.replay.traces import as_scenario
from scheduling.replay.variants import Change

SACCT = """\
JobID|User|Account|Partition|Submit|Start|Elapsed|Timelimit|NNodes|AllocTRES
7|zoë|vision|gpu|2030-01-07T08:00:00|2030-01-07T08:00:00|1-02:00:00|2-00:00:00|2|gres/gpu:a100=8,gres/gpu=8
7.batch||vision||2030-01-07T08:00:00|2030-01-07T08:00:00|1-02:00:00||1|cpu=4,gres/gpu=4,node=1
8_1|bo|speech|gpu|2030-01-07T09:00:00|2030-01-08T10:00:00|00:30:00|UNLIMITED|2|cpu=4,gres/gpu=3,node=2
9|bo|speech|short|2030-01-07T09:10:00|2030-01-08T10:00:00|10:00|Partition_Limit|1|gres/gpu:a100=1
10|bo|speech|gpu|2030-01-07T09:20:00|None|00:00:00|01:00:00|1|
11|bo|speech|cpu|2030-01-07T09:30:00|2030-01-07T09:30:00|00:10:00|01:00:00|1|cpu=4,gres/gpumem=0,node=1
"""
JOBS = [
    ("7", "vision", 26 * 3600, 48 * 3600, [(2, 4)]),
    ("8_1", "speech", 1800, 48 * 3600, [(1, 2), (1, 1)]),
    ("9", "speech", 600, 600, [(1, 1)]),
]
SWF = """\
; UnixStartTime: 1894003200
; MaxNodes: 4
; MaxProcs: 16
1 0 5 100 10 -1 -1 10 3600 -1 1 3 1 -1 1 -1 -1 -1
2 60 -1 -1 -1 -1 -1 4 3600 -1 5 3 1 -1 1 -1 -1 -1
3 70 0 20.5 -1 -1 -1 16 -1 -1 0 4 1 -1 1 -1 -1 -1
3 70 0 10 -1 -1 -1 16 -1 -1 2 4 1 -1 1 -1 -1 -1
"""


def fixed_width(text, last=40):
    rows = [line.split("|") for line in text.splitlines()]
    widths = [12, 9, 10, 10, 19, 19, 10, 10, 8, last]
    rows.insert(1, ["-" * width for width in widths])

    def cell(value, width):
        return (value if len(value) <= width else value[: width - 1] + "+").encode().rjust(width).decode()

    return "".join(" ".join(map(cell, row, widths)) + " \n" for row in rows)


def shapes(scenario):
    return [(t.name, t.group, t.duration_s, t.limit_s, [r[:2] for r in t.roles]) for t in scenario.tasks]


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "log").write_text(text, encoding)
    return read_source(tmp_path / "log", **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("text", [SACCT, SACCT.replace("\n", "|\r\n"), fixed_width(SACCT)])
def test_sacct_gives_the_same_gpu_jobs_however_it_was_printed(tmp_path, text, encoding):
    scenario = read(tmp_path, text, encoding)
    assert shapes(scenario) == JOBS
    assert scenario.tasks[0].submit == datetime(2030, 1, 7, 8, tzinfo=UTC).timestamp()
    assert [len(node.gpus) for node in scenario.nodes] == [4, 4]
    assert "1 job steps; 1 that never ran or had not ended; 1 without GPUs" in scenario.notes[0]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("AllocGRES", "gpu:v100:8"),
        ("AllocGRES", "7696487:8"),
        ("ReqGRES", "gpu:4"),
        ("ReqGRES", "PER_JOB:gpu:8"),
    ],
)
def test_older_slurms_gres_columns_are_read(tmp_path, column, value):
    text = f"JobID|Submit|ElapsedRaw|TimelimitRaw|NNodes|{column}\n1|2030-01-07T08:00:00|60|90|2|{value}\n"
    assert shapes(read(tmp_path, text)) == [("1", "everyone", 60, 5400, [(2, 4)])]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (fixed_width(SACCT, last=10), "row 3, field 'AllocTRES': It is cut short"),
        (SACCT.replace("AllocTRES", "Comment"), "no column of GPUs. Save the output of sacct"),
        (SACCT.replace("00:30:00", "soon"), "row 4, field 'Elapsed': 'soon' is not a length"),
        (SWF.replace(" 20.5", ""), "row 6: It has 17 values"),
    ],
)
def test_a_log_that_cannot_be_trusted_is_refused_with_the_place(tmp_path, text, words):
    with pytest.raises(BadFile, match=words):
        read(tmp_path, text)


def test_a_job_keeps_to_its_partition_among_the_nodes_of_a_slurm_conf(tmp_path):
    (conf := tmp_path / "slurm.conf").write_text(
        "NodeName=a[1-2] Gres=gpu:4\nNodeName=b Gres=gpu:4\n"
        "PartitionName=gpu Nodes=a[1-2]\nPartitionName=short Nodes=b\n"
    )
    comparison = compare(read(tmp_path, SACCT, nodes=str(conf)), [[Change("nodes", "gpu", 1)]], copies=1)
    assert comparison.measures["started_at_once"] == [[2 / 3], [1]]


def test_swf_jobs_fill_whole_nodes_and_users_are_groups_if_there_is_only_one(tmp_path):
    scenario = read(tmp_path, SWF)
    assert shapes(scenario) == [
        ("1", "user-3", 100, 3600, [(2, 4), (1, 2)]),
        ("3", "user-4", 20.5, 3600, [(4, 4)]),
    ]
    assert [task.submit for task in scenario.tasks] == [1894003200, 1894003270]
    assert [len(node.gpus) for node in scenario.nodes] == [4] * 4


@settings(max_examples=60)
@given(st.sampled_from([(read_sacct, SACCT), (read_sacct, fixed_width(SACCT)), (read_swf, SWF)]), st.data())
def test_a_damaged_log_is_read_or_refused_and_never_crashes(sample, data):
    reader, text = sample
    at, cut = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 9))
    damaged = text[:at] + data.draw(st.text('09-:|.+ "\n', max_size=3)) + text[at + cut :]
    try:
        scenario = as_scenario(reader(damaged.encode(), "log"), "log")
    except BadFile as error:
        assert error.problem  # noqa: PT017
    else:
        assert all(task.gpus_each > 0 and task.duration_s <= task.limit_s for task in scenario.tasks)
