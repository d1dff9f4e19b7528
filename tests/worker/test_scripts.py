"""How a script is run, and which status it ends with."""

import os
import subprocess
import sys

import pytest

from orchestration.worker.jobs import scripts
from orchestration.worker.jobs.process import CannotStart

# In these scripts, CUT is a pipe whose writer meets SIGPIPE, and BROKEN a single command that dies of that signal.
WORDS = {"CUT": "yes | head -1 > /dev/null", "BROKEN": "sh -c 'kill -PIPE $$'"}


def spelled_out(script):
    return script.replace("CUT", WORDS["CUT"]).replace("BROKEN", WORDS["BROKEN"])


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("(exit 3) | gzip > /dev/null", 3),
        ("if [[ -d / ]]; then exit 3; fi", 3),
        ("(exit 3) &> /dev/null", 3),
        ("value=$(false; echo not reached)", 1),
        ("(exit 3) | CUT", 3),
        ("yes | (exit 3)", 3),
        ("BROKEN", 141),
        ("CUT; BROKEN", 141),
        ("CUT; (BROKEN)", 141),
        ("f() { CUT; true; }; f; BROKEN", 141),
        ("x=$(CUT); echo | BROKEN", 141),
        ("seq 2 | while read -r x; do CUT; done; echo | BROKEN", 141),
        ("seq 2 | while read -r x; do CUT; BROKEN; done", 141),
        ("CUT; exit 3", 3),
        ("CUT; exit 141", 141),
        ("f() { CUT; return 141; }; f", 141),
        ("x=$(CUT; exit 141)", 141),
        ("seq 2 | while read -r x; do CUT; exit 141; done", 141),
        ("f() { CUT; [ -e missing ] || BROKEN; }; f", 141),
        ("CUT; CUT; false", 1),
        ("CUT; (false; echo not reached)", 1),
        ("CUT; (true); (false; echo not reached)", 1),
        ("CUT; { false; } | cat", 1),
        ("CUT; while read -r x; do :; done < /no/such/file", 1),
        ("x=$(CUT; false; echo not reached)", 1),
        ("f() { CUT; false; echo not reached; }; f", 1),
        ("f() { CUT; }; g() { f; }; g; false", 1),
        ("f() { false; echo not reached; }; CUT; f", 1),
        ("set +e; CUT; set -e; false", 1),
    ],
)
def test_a_failure_ends_the_script(run, script, status):
    ended = run(f"{spelled_out(script)}\necho not reached")
    assert (ended.outcome.status, ended.stdout) == (status, "")


@pytest.mark.parametrize("ending", ["", "\necho next"], ids=["last", "followed"])
@pytest.mark.parametrize(
    "script",
    [
        "CUT",
        "yes | cat | head -1 > /dev/null",
        "first=$(yes | head -1); [ $first = y ]",
        "first=$(CUT; echo y); [ $first = y ]",
        "f() { CUT; }; g() { f; }; g",
        "f() { yes | head -1; }; first=$(f)",
        "f() { CUT; return; }; f",
        "f() { CUT; return $?; }; f",
        "( (CUT) )",
        "(CUT; exit $?)",
        'while read -r x || [ -n "$x" ]; do CUT; done <<< line',
        'seq 3 | while read -r x || [[ -n "$x" ]]; do CUT; done',
        "for n in 1 2; do CUT; done",
        "while read -r x; do CUT; done <<< line",
        "seq 3 | while read -r x; do CUT; done",
        "eval 'CUT'",
        "echo 'CUT' > library; . ./library",
        "set -euo pipefail; IFS=:; CUT",
        "set +e; false; CUT",
        "CUT; set +e; false; true",
        "set -- a b; CUT; [ $2 = b ]",
        "if grep -q y < <(yes); then true; else false; fi",
    ],
)
def test_a_reader_that_has_had_enough_fails_nothing(run, script, ending):
    ended = run(spelled_out(script) + ending)
    assert (ended.outcome.status, ended.stdout, ended.stderr) == (0, "next\n" if ending else "", "")


@pytest.mark.parametrize(
    ("script", "status", "output"),
    [
        ("trap 'echo bye $?' EXIT; CUT", 0, "bye 0\n"),
        ("trap 'echo bye $?' EXIT; CUT; exit 3", 3, "bye 3\n"),
        ("trap 'echo bye' EXIT; x=$(CUT); (CUT); echo on", 0, "on\nbye\n"),
        ("trap 'exit 5' EXIT; CUT", 5, ""),
        ("f() { trap 'echo returned' RETURN; CUT; echo on; }; f", 0, "on\nreturned\n"),
    ],
)
def test_the_scripts_own_traps_run_once_and_on_time(run, script, status, output):
    ended = run(spelled_out(script))
    assert (ended.outcome.status, ended.stdout) == (status, output)


def test_a_trace_shows_only_the_script(run):
    trace = run(spelled_out("set -x; CUT; true")).stderr
    assert sorted(trace.splitlines()) == ["+ head -1", "+ true", "+ yes"]


def test_the_jobs_own_startup_file_is_read_and_handed_on(run, tmp_path):
    (tmp_path / "own").write_text("greeting=hello")
    assert run("echo $greeting; printenv BASH_ENV", env={b"BASH_ENV": b"./own"}).stdout == "hello\n./own\n"
    assert run("env | grep -c 'BASH_ENV\\|ORCHMON' || true").stdout == "0\n"


@pytest.mark.parametrize("mark", ["", "\n", "  ", "\ufeff", "\ufeff \r\n\t"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_what_an_editor_adds_changes_nothing(run, mark, line_end):
    assert run(f"{mark}#!{sys.executable}{line_end}print(6 * 7){line_end}").stdout == "42\n"
    assert run(f"{mark}cd /{line_end}pwd{line_end}").stdout == "/\n"


@pytest.mark.parametrize(
    ("shell", "script", "status"),
    [
        ("sh -e", "false | cat", 0),
        ("sh -e", "false; true", 1),
        ("sh", "false; true", 0),
        ("bash -eu -o pipefail", "yes | head -1", 0),
        (sys.executable, "raise SystemExit(42)", 42),
        (sys.executable, "#!/bin/sh\nexit 3", 3),
        (None, "#" * 40_000 + "\nyes | head -1; false | cat", 1),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_the_shell_that_is_named_runs_the_script(run, shell, script, status):
    assert run(script, shell=shell).outcome.status == status


@pytest.mark.parametrize(
    "script",
    [
        *("true", "false", "true --help", "echo -e a", "pwd", "cd /", "exit 3", "time", "A=1 printenv A"),
        *("printenv PWD", "ls -d .", "ls /no/such/file", "no-such-program", "./not-executable", "./no-first-line", "/"),
        *("setsid false", "env setsid false"),
    ],
)
def test_a_plain_command_gives_what_bash_would(run, tmp_path, script):
    (tmp_path / "not-executable").touch()
    (tmp_path / "no-first-line").write_text("[[ a ]] && exit 4")
    (tmp_path / "no-first-line").chmod(0o700)
    plain, under_bash = run(script), run(f"{script} # This comment needs a shell.")
    assert (plain.outcome, plain.stdout) == (under_bash.outcome, under_bash.stdout)
    assert plain.stderr == under_bash.stderr or script == "time"


def test_a_plain_command_needs_no_shell_unless_bash_knows_it(run):
    assert run("ls -d .\n").command.shortcut == ["ls", "-d", "."]
    assert run("ls", env={b"BASH_FUNC_ls%%": b"() { echo function; }"}).stdout == "function\n"
    known = subprocess.check_output(["bash", "-c", "compgen -b -k"], text=True).split()
    assert {word for word in known if scripts.PLAIN_COMMAND.fullmatch(word)} <= scripts.NEEDS_BASH


@pytest.mark.parametrize(
    ("shell", "first_line"), [(None, ""), ("sh -e", ""), (None, "#!/bin/sh\n"), (None, "#!/usr/bin/env bash\n")]
)
def test_a_value_too_large_for_the_environment_is_set_in_the_shell(run, tmp_path, shell, first_line):
    value = "it's $(touch made) `touch made` \\ é\n" * 10_000 + "\n"
    ended = run(f'{first_line}printf %s "$big"; /bin/sh -c :', shell=shell, variables={"big": value.encode()})
    assert (ended.outcome.status, ended.stdout == value, (tmp_path / "made").exists()) == (0, True, False)


def test_a_missing_shell_is_named(run, monkeypatch, tmp_path):
    with pytest.raises(CannotStart, match="No such program on the job's PATH: no-such-python"):
        run("pass", shell="no-such-python")
    scripts._locate.cache_clear()
    monkeypatch.setattr(os, "defpath", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CannotStart, match=r"bash is not installed on this workstation.*shell: sh -e"):
        run("true")
    assert run("exit 3", shell="sh -e").outcome.status == 3
