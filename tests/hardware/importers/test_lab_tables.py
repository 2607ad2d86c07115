import io

import openpyxl
import pytest

from hardware.errors import BadFile
from hardware.importers.formats import read_files


def read(content):
    return read_files([("lab.csv", content if isinstance(content, bytes) else content.encode())])


def machines(content):
    return [(n.name, [gpu.model for gpu in n.gpus], n.cpus, n.memory_gib) for n in read(content).nodes]


def workbook(rows, *merged):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("cell", "models"),
    [
        *(
            (cell, ["A100"] * 2)
            for cell in ("2 x A100", "2 A100", "A100x2", "A100 (x2)", "A100*2", "2张A100")
        ),
        *(
            (f"2x A100{between}1x T4", ["A100", "A100", "T4"])
            for between in (" and ", " / ", " & ", "\n", ", ")
        ),
        ("4090 x 2", ["4090"] * 2),
        ("2x A100 (80 GB, SXM4)", ["A100 (80 GB, SXM4)"] * 2),
        ("2 x A100, 80GB", ["A100, 80GB"] * 2),
        ("CPU only", []),
    ],
)
def test_one_cell_may_hold_models_and_their_numbers(cell, models):
    assert machines(f'Host,GPUs\na,"{cell}"\n') == [("a", models, None, None)]


@pytest.mark.parametrize("cell", ["A100", "2x A100 + T4", "MI300X 8", "A100 (80)"])
def test_a_model_without_its_number_is_refused(cell):
    with pytest.raises(BadFile, match=r"row 2.*not how many"):
        read(f"Host,GPUs\na,{cell}\n")


@pytest.mark.parametrize(
    "table",
    [
        "Host,GPU,Count,CPUs,Cores,RAM\na,A100,2,2,128,1 TB",
        "Host,GPU Model,Qty,Cores,RAM\na,A100,2,2x64,16x64GB DDR4",
        "Host,Model,GPUs,CPU,Cores,RAM\na,Dell R750xa,2x A100,2x AMD EPYC 7763,64C/128T,1024G",
        "Host,GPU,Model,Cores,RAM\na,0,A100,128,1024\na,1,A100,,",
        "Host,GPU Model,Serial,Cores,RAM\na,A100,s1,128,1024\na,A100,s2,128,1024",
        "主机名称,显卡型号,数量,CPU数量,CPU核数,内存（GB）\na,A100,2,2,128核,1024".encode("gb18030"),
        workbook(
            [
                ["Host", "GPU", None, "CPU", None, "RAM (GB)"],
                [None, "Model", "Count", "Model", "Cores"],
                ["Building A"],
                ["a", "A100", 2, "EPYC", 128, 1024],
                ["Ask before rebooting"],
            ],
            *("A1:A2", "B1:C1", "D1:E1", "F1:F2", "A3:F3", "A5:F5"),
        ),
    ],
    ids=["sockets", "products", "makes", "indices", "row-per-gpu", "chinese", "two-tiers"],
)
def test_each_labs_layout_gives_the_same_machine(table):
    assert machines(table) == [("a", ["A100"] * 2, 128, 1024)]


def test_the_make_of_a_server_is_its_type_and_not_its_gpus():
    (node,) = read("Host,Model,GPUs\na,PowerEdge R750xa,1\n").nodes
    assert (node.node_type, node.gpus[0].model) == ("PowerEdge R750xa", "Unknown GPU")


def test_rows_of_one_name_are_one_node_unless_they_repeat_or_disagree():
    head = "Host,GPU Model,GPUs,RAM\na,A100,1,512\n"
    assert machines(head + "a,T4,1,") == [("a", ["A100", "T4"], None, 512)]
    assert len(machines(head + "a,T4,1,256")) == len(machines(head + "a,A100,1,512")) == 2


def test_gpu_memory_that_is_a_total_is_divided_or_questioned():
    named, each, doubtful = read("Host,GPUs,VRAM\na,8x A100 80GB,640\nb,8x A100,8x80GB\nc,8x A100,640").nodes
    assert named.gpus[0].memory_gib == each.gpus[0].memory_gib == 80
    assert "their total" in doubtful.notes[0]


def test_nvidia_smi_rows_of_several_machines_are_not_taken_for_one():
    with pytest.raises(BadFile, match="several machines"):
        read("hostname,index,name\na,0,A100\nb,0,T4\n")
