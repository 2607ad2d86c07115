from io import StringIO

import pytest
from django.core.management import CommandError, call_command

FILES = {
    "sites.csv": "name,pue,carbon_file\nmain,1.2,\n",
    "nodes.csv": "name,site,pool,gpu_model,gpus,gpu_watts,cpus,memory_gb\nn1,main,main,V100,4,300,48,384\n",
    "tasks.csv": "name,group,priority,submit,duration_s,limit_s,replicas,gpus_each,sites\n"
    "late,a,normal,2030-01-07T09:30:00+01:00,60,900,2,2,main\n"
    "early,b,high,2030-01-07T08:00:00Z,3600,7200,1,3,main\n",
}


def simulate(folder, out):
    stdout, stderr = StringIO(), StringIO()
    call_command("simulate", folder, out=out, stdout=stdout, stderr=stderr)
    return stdout.getvalue(), stderr.getvalue()


def scenario(folder, old="", new=""):
    for name, text in FILES.items():
        (folder / name).write_text(text.replace(old, new) if old else text)
    return folder


def test_it_writes_placements_and_prints_progress_and_a_summary(tmp_path):
    summary, progress = simulate(scenario(tmp_path), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "name,node,gpus,start,end,expected_start",
        "early,n1,0 1 2,2030-01-07T08:00:00+00:00,2030-01-07T09:00:00+00:00,2030-01-07T08:00:00+00:00",
        "late,n1,0 1,2030-01-07T09:00:00+00:00,2030-01-07T09:01:00+00:00,2030-01-07T10:00:00+00:00",
        "late,n1,2 3,2030-01-07T09:00:00+00:00,2030-01-07T09:01:00+00:00,2030-01-07T10:00:00+00:00",
    ]
    assert "Mean wait 0.25 h" in " ".join(summary.split())
    assert "Likely waits within a factor of two 0% of 1" in " ".join(summary.split())
    assert "100% (2 of 2)" in progress


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("early", "late", "tasks.csv, row 3, field 'name': 'late' is also the name in row 2"),
        ("1,3,main", "1,3,moon", "row 3, field 'sites': 'moon' is not in sites.csv"),
        ("1,3,main", "1,9,main", "task 'early': It could never run. A replica needs 9 GPUs"),
        ("high", "top", "field 'priority': 'top' is not in the priorities"),
        (",60,", ",-60,", "field 'duration_s': '-60' is less than 0"),
        ("limit_s", "wall", "No column for 'limit'"),
        ("n1,main", "n1,moon", "nodes.csv, row 2, field 'site'"),
    ],
)
def test_a_bad_scenario_is_refused_by_file_row_and_field(tmp_path, old, new, words):
    with pytest.raises(CommandError, match=words):
        simulate(scenario(tmp_path, old, new), tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_tasks_share_a_gpu_and_those_that_find_no_room_in_time_give_up(tmp_path):
    header = "name,group,submit,duration_s,limit_s,gpus_each,gpu_share,cpus_each,memory_gb_each,wait_s\n"
    rows = {
        "whole": "3,,8,,",
        "half": "1,0.5,,,0",
        "rest": "1,0.5,,300,0",
        "no-gpu": "1,0.1,,,59",
        "no-cpus": "0,,41,,0",
        "no-memory": "0,,,85,0",
        "patient": "1,0.1,,,60",
    }
    lines = "".join(f"{name},a,2030-01-07T08:00:00Z,60,60,{row}\n" for name, row in rows.items())
    (scenario(tmp_path) / "tasks.csv").write_text(header + lines)
    summary, _ = simulate(tmp_path, tmp_path / "out.csv")
    placed = [line.split(",")[:3:2] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert placed == [["whole", "0 1 2"], ["half", "3"], ["rest", "3"], ["patient", "0"]]
    assert "GPUs held after the last arrival 100.0% Tasks that gave up 3" in " ".join(summary.split())
    (tmp_path / "tasks.csv").write_text(header + lines.replace("3,,8", "3,0.5,8"))
    with pytest.raises(CommandError, match="row 2, field 'gpu_share': A share is part of one GPU"):
        simulate(tmp_path, tmp_path / "out.csv")


def test_tasks_and_requests_are_replayed_together_unless_they_share_a_name(tmp_path):
    header = "name,group,submit,start,end,pool,nodes,gpus_each\n"
    row = ",a,2030-01-07T07:00:00Z,2030-01-07T08:00:00Z,2030-01-07T09:00:00Z,main,1,4\n"
    (scenario(tmp_path) / "requests.csv").write_text(f"{header}lesson{row}")
    summary = " ".join(simulate(tmp_path, None)[0].split())
    assert "Tasks 2" in summary
    assert "Approved 1" in summary
    (tmp_path / "requests.csv").write_text(f"{header}early{row}")
    with pytest.raises(CommandError, match="row 2, field 'name': 'early' is also the name of a task"):
        simulate(tmp_path, None)


def test_missing_folders_are_named_before_any_work(tmp_path):
    with pytest.raises(CommandError, match="either tasks"):
        simulate(tmp_path, None)
    with pytest.raises(CommandError, match="a folder that exists"):
        simulate(scenario(tmp_path), tmp_path / "missing" / "out.csv")
