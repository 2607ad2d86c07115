"""Shells and notebooks in a lab, with a real sshd, a real JupyterLab and Chromium."""

import contextlib
import json
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import expect

from supervision import processes
from tests.support import labs, sshd
from tests.support.build import PASSWORD
from tests.support.jupyter import public_jupyterlab

SLOW_MS = 120_000


@pytest.fixture(scope="module")
def lab(small_lab):
    with sshd.serving(small_lab.accounts["ada"]):
        yield small_lab


@pytest.fixture
def terminal(lab):
    """Starts tidectl for Ada: on her laptop, where no agent answers, or else on the workstation."""
    laptop = SimpleNamespace(bin=lab.machines[0].bin, environment={"PATH": "/usr/bin:/bin", "TERM": "dumb"})
    laptop.environment["TIDE_AGENT_DIR"] = str(lab.accounts["ada"].home)

    def start(*arguments, machine=laptop):
        screen = sshd.Screen(lambda **options: lab.tidectl("ada", *arguments, machine=machine, **options))
        stack.callback(screen.close)
        return screen

    with contextlib.ExitStack() as stack:
        yield start
    for left in lab.call("admin", "GET", "tasks?state=pending&state=running")["results"]:  # by a failure
        with contextlib.suppress(AssertionError):
            lab.call("admin", "POST", f"tasks/{left['id']}/stop")


def in_background(screen):
    """Start a process that leaves its session and ignores hang-ups, as a user's training run may."""
    screen.type("setsid nohup sh -c 'echo $$ > pid; exec sleep 600' >/dev/null 2>&1 &")
    screen.type("until [ -s pid ]; do sleep 0.1; done; echo pid=$(cat pid; rm pid).")
    return processes.find(int(screen.expect(r"pid=(\d+)\.")[1]))


def is_gone(process):
    return not processes.is_alive(process) or processes.find(process.pid).is_zombie


def free_gpus(lab):
    return lab.call("admin", "GET", f"pools/{labs.POOL}")["now"]["gpus"]["free"]


def test_a_shell_waits_with_a_reason_has_its_gpu_and_gives_it_back_on_exit(lab, terminal):
    (lab.accounts["ada"].home / ".bashrc").write_text("export CUDA_VISIBLE_DEVICES=7 MINE=too")
    (lab.accounts["ada"].home / ".bashrc").chmod(0o644)
    ahead = lab.run("ben", "sleep 600")
    lab.until(ahead, "running")
    screen = terminal("shell", "--gpus", "1", "--setup", "export READY=yes")
    task = int(screen.expect(r"Task (\d+) ")[1])
    screen.expect("Waiting: .*GPU")
    terminal("shell", "--wait-at-most", "1s").expect("It gave up waiting")
    lab.call("ben", "POST", f"tasks/{ahead}/stop")

    screen.expect("runs on ws1")
    screen.type("echo [$(id -un) $CUDA_VISIBLE_DEVICES $READY $MINE ${SSH_TTY:+ssh}]")
    screen.expect(re.escape(f"[{lab.accounts['ada'].name} GPU-ws1-0 yes too ssh]"))
    left_behind = in_background(screen)
    assert free_gpus(lab) == 0
    terminal("extend", "--task", str(task), "--by", "30m").expect("now runs until")
    assert lab.task(task)["limit_s"] == 4.5 * 3600
    screen.type("exit 3")
    assert screen.process.wait(60) == 3
    assert (lab.ended(task)["state"], free_gpus(lab), is_gone(left_behind)) == ("finished", 1, True)


@pytest.mark.parametrize("loss", ["hang-up", "killed tidectl"])
def test_a_shell_that_is_lost_gives_its_gpu_back(lab, terminal, loss):
    screen = terminal("shell")
    task = int(screen.expect(r"Task (\d+) .* runs on ws1")[1])
    screen.type("echo $((6 * 7))")
    screen.expect("42")
    left_behind = in_background(screen)
    screen.hang_up() if loss == "hang-up" else screen.process.kill()
    assert lab.ended(task)["reason_code"] in ("finished", "owner")  # sooner than its lease runs out
    assert (free_gpus(lab), is_gone(left_behind)) == (1, True)


def test_work_at_a_prompt_beside_a_task_counts_as_the_tasks_and_ends_with_it(lab, terminal):
    machine, task = lab.machines[0], lab.run("ada", "sleep 600", name="train")
    lab.until(task, "running")
    prompt = lab.call("ada", "GET", f"tasks/{task}/access")["shell_on_host"]
    bens = lab.accounts["ben"].start(*prompt, env={"PATH": "/usr/bin"}, stderr=subprocess.PIPE, text=True)
    assert "No prompt was opened" in bens.communicate(timeout=60)[1]

    screen = terminal("shell", "train", machine=machine)
    screen.expect("runs on ws1")
    screen.type("echo [$TIDE_TASK ${SSH_TTY:-direct}]")
    screen.expect(re.escape("[train direct]"))
    work, outsider = in_background(screen), lab.accounts["ben"].start("sleep", "600")
    try:
        machine.use_gpus((0, work.pid, "C"), (0, outsider.pid, "C"))
        machine.kill()
        machine.start()  # it takes a reading at once, and knows the prompt only from the supervisor's folder
        logins = lab.wait_for(
            lambda: lab.call("admin", "GET", "usage")["results"][0]["gpus"][0]["logins"], "a reading"
        )
        assert logins == [lab.accounts["ben"].name]
    finally:
        machine.use_gpus()
        outsider.kill()
        outsider.wait()
    lab.call("ada", "POST", f"tasks/{task}/stop")
    lab.ended(task)
    assert is_gone(work)
    screen.expect("Stopped by hand")


@pytest.fixture
def pools_jupyter(lab):
    offline = {
        "extension_manager": "readonly",
        "news_url": "",
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    }
    config = lab.accounts["ada"].home / ".jupyter"
    lab.accounts["ada"].start("mkdir", config).wait()
    (config / "jupyter_lab_config.json").write_text(json.dumps({"LabApp": offline}))
    (config / "jupyter_lab_config.json").chmod(0o644)
    with public_jupyterlab() as program:
        lab.call("admin", "PATCH", f"pools/{labs.POOL}", {"jupyter_command": program})
        yield
    lab.call("admin", "PATCH", f"pools/{labs.POOL}", {"jupyter_command": ""})


def signed_in(browser, lab, name):
    page = browser.new_context(viewport={"width": 1360, "height": 900}).new_page()
    page.set_default_timeout(SLOW_MS)
    page.goto(f"{lab.url}/sign-in/?next=/tasks/")
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    return page


def status_of(url):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url.replace("/lab?", "/api/contents?")).status_code


@pytest.mark.usefixtures("pools_jupyter")
def test_a_notebook_opens_from_the_button_for_its_owner_and_nobody_else(lab, browser, terminal):
    page = signed_in(browser, lab, "ada")
    page.get_by_role("link", name="Open notebook").click()
    page.get_by_role("button", name="Open notebook").click()
    task, link = int(page.url.split("/")[-2]), page.get_by_role("link", name="Open JupyterLab")
    link.or_(page.get_by_text("Ended ")).first.wait_for()
    assert link.is_visible(), lab.log(task)
    with page.expect_popup() as opened:
        link.click()
    jupyter = opened.value
    jupyter.set_default_timeout(SLOW_MS)
    jupyter.locator(".jp-LauncherCard[data-category=Notebook]").first.click()
    jupyter.get_by_text("| Idle").wait_for()
    cell = "import getpass, os; print(getpass.getuser(), os.environ['CUDA_VISIBLE_DEVICES'], sep='|')"
    jupyter.locator(".jp-Cell .cm-content").fill(cell)
    jupyter.keyboard.press("Shift+Enter")
    printed = f"{lab.accounts['ada'].name}|GPU-ws1-0"
    expect(jupyter.locator(".jp-OutputArea-output")).to_have_text(printed, timeout=SLOW_MS)
    jupyter.close()

    url = lab.call("ada", "GET", f"tasks/{task}/access")["url"]
    address, _, token = url.partition("token=")
    assert address.startswith("http://127.0.0.1:")
    assert [status_of(f"{address}token={each}") for each in (token, "", token[:-1])] == [200, 403, 403]
    for other in ("ben", "admin"):
        with pytest.raises(AssertionError, match="only they may open it"):
            lab.call(other, "GET", f"tasks/{task}/access")
    bens = signed_in(browser, lab, "ben")
    assert bens.goto(f"{lab.url}/tasks/{task}/notebook/").status == 403
    bens.goto(url.partition("?")[0])
    assert "/login" in bens.url

    screen = terminal("notebook", str(task))
    tunnelled = screen.expect(r"(http://\S+)\s+Keep this running")[1]
    assert (tunnelled != url, status_of(tunnelled)) == (True, 200)
    assert [each.pid for each in processes.everything() if token.encode() in started_with(each)] == []
    lab.call("ada", "POST", f"tasks/{task}/stop")
    lab.ended(task)
    logs = (
        lab.log(task),
        lab.machines[0].log.read_text(),
        (lab.installation.folder / "server.log").read_text(),
    )
    assert token[:-1] not in "".join(logs) + page.content()


def started_with(process):
    found = b""
    for name in ("cmdline", "environ"):
        with contextlib.suppress(OSError):
            found += Path(f"/proc/{process.pid}/{name}").read_bytes()
    return found


def test_without_jupyter_tidectl_says_how_to_get_it(lab, terminal):
    screen = terminal("notebook", "--setup", "PATH=/nowhere")
    screen.expect("pip install --user jupyterlab")
    assert screen.process.wait(60) == 1
