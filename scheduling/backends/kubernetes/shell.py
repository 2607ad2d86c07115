"""The first process of a pod's container, which runs the task's command and passes signals on to it.

A shell that is PID 1 ignores SIGTERM, and its exit kills whatever is still saving a checkpoint. So this
script signals every process in the container, and then waits for them all. It asks only /bin/sh of an image.
"""

from supervision.prompts import UNCLAIMED_S

TERMINATION_LOG = "/dev/termination-log"  # the kubelet copies it into the container's status
SIGNALLED = "It was sent SIGTERM"

INIT = f"""\
tide_stopping=
trap 'tide_stopping=1' TERM INT QUIT
"$(command -v bash || echo /bin/sh)" -c "$2" &
tide_child=$!
[ "$tide_stopping" ] || wait $tide_child
tide_code=$?
[ "$tide_stopping" ] || exit $tide_code
[ -w "$1" ] && echo '{SIGNALLED}' > "$1"
# In a process namespace that is shared with other containers, only the command is ours to signal.
[ $$ = 1 ] && tide_targets=-1 || tide_targets=$tide_child
kill -TERM $tide_targets 2>/dev/null
wait $tide_child
tide_code=$?
while kill -0 $tide_targets 2>/dev/null; do sleep 1; done
exit $tide_code
"""

# A shell's pod ends with the last of its prompts, each of which notes its pid. Every pod can write there.
PROMPTS = "/dev/shm/tide-prompts"
PROMPT = f"echo $$ >> {PROMPTS}; exec $(command -v bash || echo sh)"
HOLD = f"""\
tide_waited=0
until [ -s {PROMPTS} ]; do
    [ $((tide_waited += 1)) -le {UNCLAIMED_S} ] || exit 0
    sleep 1
done
while sleep 1; do
    for tide_pid in $(cat {PROMPTS}); do kill -0 $tide_pid 2>/dev/null && continue 2; done
    exit 0
done
"""


def command_line(command: str) -> list[str]:
    return ["/bin/sh", "-c", INIT, "tide", TERMINATION_LOG, command]
