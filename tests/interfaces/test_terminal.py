"""The real command, on a terminal and in a pipe."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial

from tests.support.system import ORCHMON
from tests.support.waiting import until

RETITLE = r"\033]0;owned\007"


def start(system, *words, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | streams
    env = system.env | {"COLUMNS": "200", "TERM": "xterm"}
    return subprocess.Popen([ORCHMON, *map(str, words)], env=env, text=True, **streams)


def on_a_terminal(system, *words):
    ours, theirs = pty.openpty()
    shown = b""
    with start(system, *words, stdout=theirs, stderr=theirs), suppress(OSError):
        os.close(theirs)
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    return shown.decode()


def test_a_jobs_output_cannot_steer_the_terminal(embedded, tmp_path):
    flow = embedded.flow(tmp_path)
    order = flow.start(["A"], {"A": flow.job("A", 1, then=rf"printf '{RETITLE}[bold]no\tdisk\n' >&2")}).reaches(
        "failed"
    )
    table = on_a_terminal(embedded, "errors", "list", "--workflow", flow.name)
    assert ("RETURN CODE" in table, "[bold]no" in table, "\x1b]" in table) == (True, True, False)
    assert "\x1b]" not in on_a_terminal(embedded, "log", "--order", order.id)
    assert embedded.command("log", "--order", order.id).stdout == order.log()
    assert embedded.command("errors", "list", "--workflow", flow.name).stdout.count("\t") == 6


def test_follow_prints_the_tail_and_then_the_rest(embedded, tmp_path):
    flow = embedded.flow(tmp_path)
    script = "seq 50000; until [ -e go ]; do sleep 0.05; done; printf end"
    order = flow.start(["A"], {"A": flow.job("A", then=script)})
    until(lambda: order.log().endswith("50000\n"), "the output")
    with start(embedded, "log", "--order", order.id, "--follow", "--tail", 2) as follower:
        assert [follower.stdout.readline() for _ in range(2)] == ["49999\n", "50000\n"]
        (tmp_path / "go").touch()
        assert (follower.stdout.read(), follower.wait()) == ("end", 0)
    with start(embedded, "log", "--order", order.id) as reader:
        reader.stdout.close()  # `head` does the same.
        assert reader.stderr.read() == ""


def test_ctrl_c_ends_a_wait_quietly(embedded, tmp_path):
    flow = embedded.flow(tmp_path)
    flow.define(["A"], workstation="nowhere")
    enable_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background process ignores it.
    with start(embedded, "submit", flow.name, "--wait", preexec_fn=enable_ctrl_c) as waiting:
        number = int(waiting.stdout.readline())
        waiting.send_signal(signal.SIGINT)
        assert (waiting.stderr.read().strip(), waiting.wait()) == ("Interrupted.", 130)
    assert "Runs wait for 'nowhere'" in embedded.command("doctor", check=False).stdout
    embedded.command("cancel", number)


def test_a_drained_workstation_takes_no_run(new_system, tmp_path):
    system = new_system()
    system.command("drain", "local", "--wait")
    assert [(each["draining"], each["running"]) for each in system.items("/workstations")] == [(True, 0)]
    assert "FAULT" not in system.command("doctor").stdout
    system.api("/workstations/undrain", {"workstation": "local"})
    assert system.flow(tmp_path).start(["A"]).rest() == "finished successful"


def test_help_and_validate_load_no_django(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "workflow: a\njobs: {a: 'true'}\nsteps: [a]\n---\nrestart_rule: b\nmatch: {job: a}"
    )
    for words in (["--help"], ["validate", tmp_path]):
        done = subprocess.run([sys.executable, "-X", "importtime", ORCHMON, *words], capture_output=True, check=True)
        assert b"django" not in done.stderr


def test_the_shell_completes_commands():
    asking = {"_ORCHMON_COMPLETE": "bash_complete", "COMP_WORDS": "orchmon errors re", "COMP_CWORD": "2"}
    assert subprocess.check_output([ORCHMON], env=os.environ | asking, text=True) == "plain,restart\n"
    assert "_ORCHMON_COMPLETE" in subprocess.check_output([ORCHMON, "completion", "zsh"], text=True)
