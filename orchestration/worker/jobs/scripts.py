"""Turns a script into the command that runs it."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path, PurePath
from typing import NamedTuple

from orchestration.language.shells import DEFAULT_SHELL

from .process import CannotStart
from .scratch import Scratch

BYTE_ORDER_MARK = "\ufeff"
LONGEST_ARGUMENT = 30_000  # Linux takes 128 KiB in one argument, and a character has up to four bytes.
BASH_STARTUP_FILE = bytes(Path(__file__).with_name("startup.bash"))
POSIX_SHELLS = frozenset({"ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"})

# One program and its arguments, with nothing that bash would expand, redirect or assign.
PLAIN_COMMAND = re.compile(r"[\w./+-]+( +[\w./+=:,@%-]+)*", re.ASCII)
# These are bash's builtins and keywords.
NEEDS_BASH = frozenset(
    """
    . alias bg bind break builtin caller case cd command compgen complete compopt continue coproc declare dirs disown
    do done echo elif else enable esac eval exec exit export false fc fg fi for function getopts hash help history if
    in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift
    shopt source suspend test then time times trap true type typeset ulimit umask unalias unset until wait while
    """.split()  # noqa: SIM905
)
# With these in the environment, bash does more than start the program.
BASH_SETTINGS = frozenset({b"BASH_ENV", b"BASHOPTS", b"SHELLOPTS", b"EXECIGNORE"})


class Command(NamedTuple):
    words: list[str]
    environment: dict[bytes, bytes]
    shortcut: list[str] | None = None  # This is the script itself, if it can run without a shell.


def is_posix_shell(shell: str) -> bool:
    return _program_name(_split(shell)) in POSIX_SHELLS


def command_for(
    script: str,
    shell: str | None,
    name: str,
    environment: dict[bytes, bytes],
    shell_variables: Mapping[str, bytes],
    scratch: Scratch,
    startup_file: bytes = BASH_STARTUP_FILE,
    always_as_file: bool = False,
) -> Command:
    """`name` becomes the script's $0. `shell_variables` are set inside a shell, and are not exported."""
    script = _without_editor_marks(script)
    if script.startswith("#!"):
        return Command(_with_own_interpreter(script, shell_variables, scratch), environment)
    shell = shell or DEFAULT_SHELL
    words = list(_split(shell))
    if not is_posix_shell(shell):
        return Command([*words, _as_file(script, scratch)], environment)

    words[0] = _locate(words[0])
    shortcut = _as_plain_command(script, environment) if shell == DEFAULT_SHELL else None
    if words[0].endswith("/bash"):
        words.insert(1, "--norc")  # Bash reads ~/.bashrc if it believes that ssh has started it.
        if not shortcut:
            environment = _with_startup_file(environment, startup_file, scratch)
    script = _assignments(shell_variables, scratch) + script
    if len(script) > LONGEST_ARGUMENT or (always_as_file and not shortcut):
        return Command([*words, _as_file(script, scratch)], environment)
    return Command([*words, "-c", "--", script, name], environment, shortcut)


def _without_editor_marks(script: str) -> str:
    """Removes CRLF, a byte order mark, and any white space that would hide a #! line."""
    script = script.replace("\r\n", "\n").removeprefix(BYTE_ORDER_MARK).removesuffix("\r")
    trimmed = script.lstrip().lstrip(BYTE_ORDER_MARK)
    return trimmed if trimmed.startswith("#!") else script


def _with_own_interpreter(script: str, shell_variables: Mapping[str, bytes], scratch: Scratch) -> list[str]:
    """Follows the #! line as the kernel would. The file need not be executable, so a noexec mount does no harm."""
    first_line, _, rest = script.partition("\n")
    interpreter = first_line[2:].strip().split(maxsplit=1) or ["/bin/sh", "-e"]
    if not os.access(interpreter[0], os.X_OK):
        raise CannotStart(f"No such interpreter: {interpreter[0]}")
    if shell_variables and _program_name(tuple(" ".join(interpreter).split())) in POSIX_SHELLS:
        script = f"{_assignments(shell_variables, scratch)}\n{rest}"  # The line numbers stay as they are.
    return [*interpreter, _as_file(script, scratch)]


def _as_plain_command(script: str, environment: dict[bytes, bytes]) -> list[str] | None:
    """Returns the words of a script that bash would only split and execute."""
    script = script.strip(" \n")
    if not PLAIN_COMMAND.fullmatch(script):
        return None
    words = script.split()
    # Without arguments, these two builtins do exactly what the programs of the same name do.
    if words[0].rpartition("/")[2] in NEEDS_BASH and script not in ("true", "false"):
        return None
    # `setsid` forks and returns 0 at once if it leads a process group, as it also would after `nohup` or `env`.
    if "setsid" in script:
        return None
    if not BASH_SETTINGS.isdisjoint(environment) or f"BASH_FUNC_{words[0]}%%".encode() in environment:
        return None
    return words


def _with_startup_file(environment: dict[bytes, bytes], startup_file: bytes, scratch: Scratch) -> dict[bytes, bytes]:
    additions = {b"BASH_ENV": startup_file, b"ORCHMON_SIGPIPE_FILE": os.fsencode(scratch.sigpipe_file())}
    if own := environment.get(b"BASH_ENV"):
        additions[b"ORCHMON_BASH_ENV"] = own
    return environment | additions


def _assignments(shell_variables: Mapping[str, bytes], scratch: Scratch) -> str:
    """Returns code that sets the variables. It has no line break, so that it can go in front of the first line."""
    if not shell_variables:
        return ""
    lines = [b"%s='%s'\n" % (name.encode(), value.replace(b"'", b"'\\''")) for name, value in shell_variables.items()]
    return f". {shlex.quote(scratch.write('variables.sh', b''.join(lines)))}; "


def _as_file(script: str, scratch: Scratch) -> str:
    return scratch.write("script", script.encode())


@lru_cache(maxsize=256)
def _split(shell: str) -> tuple[str, ...]:
    return tuple(shlex.split(shell))


@lru_cache(maxsize=256)
def _program_name(words: tuple[str, ...]) -> str:
    """Returns the name of the program that these words run. It looks through `env`."""
    names = (PurePath(word).name for word in words if not word.startswith("-") and "=" not in word)
    return next((name for name in names if name != "env"), "")


@lru_cache(maxsize=256)
def _locate(shell: str) -> str:
    """Finds a shell by the worker's PATH, so that a job that sets its own PATH still has one. A miss is not cached."""
    if "/" in shell:
        return shell
    if found := "/bin/sh" if shell == "sh" else shutil.which(shell) or shutil.which(shell, path=os.defpath):
        return os.path.abspath(found)  # noqa: PTH100 - a link must not be followed, since a shell goes by its name.
    raise CannotStart(f"{shell} is not installed on this workstation. Install it, or name another, as in shell: sh -e")
