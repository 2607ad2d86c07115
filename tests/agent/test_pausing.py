"""A real checkpointing script, paused by its plan and by hand."""

from datetime import UTC, datetime, timedelta

from tests.support import labs
from tests.support.servers import wait_for

# It waits at each step that is named until a file lets it pass, so the pauses fall mid-run on any machine.
SCRIPT = """
import hashlib, json, os, signal, sys, time
told = []
signal.signal(signal.SIGTERM, lambda *_: told.append(True))
step, state = json.load(open("checkpoint")) if os.environ.get("TIDE_RESUMING") == "1" else (0, "")
print("from step", step, flush=True)
while step < 3000 and not told:
    if str(step) in sys.argv and not os.path.exists(f"pass-{step}"):
        open(f"at-{step}", "w").close()
        time.sleep(0.05)
    else:
        step, state = step + 1, hashlib.sha256(f"{step}{state}".encode()).hexdigest()
json.dump([step, state], open("checkpoint", "w"))
if step == 3000:
    print("result", state)
"""
GRACE_S = 6  # its least run is twice this
FORECAST = """
import time
from datetime import datetime
from hardware.models import Pool
from tests.support.carbon import give_hours
time.sleep(max(0, {at} - time.time()))
give_hours(Pool.objects.get(pk={pool!r}).site, datetime.fromisoformat({start!r}), {values})
"""


def test_it_pauses_twice_survives_a_restart_of_the_server_and_ends_as_an_unbroken_run_does(lab):
    home, now = lab.accounts["ada"].home, datetime.now(UTC)
    (home / "train.py").write_text(SCRIPT)
    (home / "train.py").chmod(0o644)

    def forecast(values, at):
        hour = now.replace(minute=0, second=0, microsecond=0).isoformat()
        lab.installation.python(FORECAST.format(pool=labs.POOL, start=hour, values=values, at=at))

    def log(task, attempt):
        return lab.call("ada", "GET", f"tasks/{task}/logs?attempt={attempt}")["text"].splitlines()

    terms = {"resumable": True, "restart_s": 0, "least_run_s": 1, "grace_s": GRACE_S, "limit_s": 3600}
    deadline = (now + timedelta(hours=8)).isoformat()
    task = lab.run("ada", "python3 train.py 1000 2000", deadline=deadline, **terms)
    unbroken = lab.run("ada", "mkdir unbroken && cd unbroken && python3 ../train.py")
    wait_for((home / "at-1000").exists, "the first part")
    began = datetime.fromisoformat(lab.task(task)["attempts"][0]["started_at"])
    forecast([800, 800, 800, 50, 50, 50], at=began.timestamp() + 2 * GRACE_S + 1)
    assert lab.until(task, "pending")["plan"]["verdict"] == "deferred"

    lab.stop_server()
    (home / "pass-1000").touch()
    lab.start_server()
    assert (lab.task(task)["state"], len(lab.task(task)["plan"]["windows"])) == ("pending", 1)
    assert lab.tidectl("ada", "resume", "--now", str(task)).wait() == 0

    wait_for((home / "at-2000").exists, "the second part")
    assert lab.tidectl("ada", "pause", str(task)).wait() == 0
    assert lab.until(task, "pending")["is_paused"]
    (home / "pass-2000").touch()
    assert lab.tidectl("ada", "resume", str(task)).wait() == 0

    ended = lab.ended(task)
    assert (ended["state"], lab.ended(unbroken)["state"]) == ("finished", "finished")
    assert [each["stop_cause"] for each in ended["attempts"]] == ["paused", "paused", ""]
    assert [log(task, n)[0] for n in (1, 2, 3)] == [f"from step {step}" for step in (0, 1000, 2000)]
    assert log(task, 3)[1] == log(unbroken, 1)[1]
