"""A sweep and its follower, from tidectl on a workstation to real processes."""

import subprocess

# Runs 2 and 4 fail the first time.
RUN = "case $TIDE_INDEX.$TIDE_ATTEMPT in [24].1) exit 7;; esac; echo $TIDE_INDEX > result-$TIDE_INDEX"


def test_a_sweep_with_two_failures_is_retried_and_then_its_follower_runs(lab):
    account = lab.accounts["ada"]
    folder = account.home / "grid"
    assert account.start("mkdir", folder).wait() == 0

    def tidectl(line, *command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = lab.tidectl("ada", *line.split(), *command, folder=folder, **pipes)
        said = process.communicate(timeout=120)[0]
        assert process.returncode == 0, said
        return said

    def titles():
        notices = lab.call("ada", "GET", "notices")["results"]
        return sorted(each["title"] for each in notices if "grid" in each["title"])

    assert "Sweep grid (5 runs)" in tidectl("run --name grid --array 1-5%2 --for 10m --", RUN)
    tidectl("run --name gather --after grid --for 10m --", "cat result-*")
    gather = lab.call("ada", "GET", "tasks/find?name=gather")["task"]
    assert lab.ended(gather)["reason"] == "It follows grid, which failed."
    assert "5 runs: 3 finished, 2 failed." in tidectl("list --past")
    assert titles() == ["Sweep grid: Some runs failed"]

    assert tidectl("retry grid --failed") == "Retrying 2 runs of grid. Waiting again: gather.\n"
    lab.until(gather, "finished")
    assert lab.wait_for(lambda: lab.log(gather), "its log").split() == ["1", "2", "3", "4", "5"]
    runs = lab.call("ada", "GET", "tasks?text=grid:")["results"]
    assert [len(lab.task(run["id"])["attempts"]) for run in runs] == [1, 2, 1, 2, 1]
    assert titles() == ["Sweep grid: Finished", "Sweep grid: Some runs failed"]
