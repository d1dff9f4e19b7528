"""A worker's part in the conditions that orders wait for. None of it takes a slot or makes a run."""

import glob
import itertools
import queue
import threading
import time
from collections.abc import Collection

from django.conf import settings

from orchestration import wakeup
from orchestration.engine.variables import check_text
from orchestration.hidden_text import all_revealed, hidden_parts, revealed
from orchestration.hooks import PeriodicTask
from orchestration.language import show_duration
from orchestration.operations import conditions, workstation_waits
from orchestration.operations.workstation_waits import AwaitedFile, CommandTry
from orchestration.refusals import Refusal

from . import files, progress
from .file_views import view_for
from .jobs.context import WorkerContext
from .jobs.masking import mask_for
from .probes import Probe, ProbeResult, run_probe

POLL_EVERY = 0.5 if settings.BROKER_URL else 0.1  # A wake-up from another process needs a broker, and may get lost.
REST_AFTER_NOTHING = 0.01  # A busy workflow sends signals all the time, mostly to nobody.
SHARE_OF_A_CORE_FOR_FILES = 0.004
COMMANDS_AT_ONCE = 16
SHORTEST_COMMAND_TIMEOUT = 60
BROKEN_CODES = (126, 127)  # The shell could not run the command, or could not find it.


def periodic_tasks(worker: WorkerContext, targets: Collection[str]) -> list[PeriodicTask]:
    return [
        PeriodicTask(progress.watched("waking waiting orders", Waker().wake_waiters), 0, "waits"),
        # This has a thread of its own, since a network drive can hang.
        PeriodicTask(progress.watched("looking for awaited files", FileWatcher(worker, targets).look), 0.5, "files"),
        PeriodicTask(CommandRunner(worker, targets).run_due, 0, "wait-commands"),
        PeriodicTask(conditions.Rechecker().recheck_some, 10, "upkeep"),
        PeriodicTask(workstation_waits.announce_missing_workstations, 15, "upkeep"),
    ]


class Waker:
    def __init__(self) -> None:
        self._woken = threading.Event()
        wakeup.listeners.append(self._notify)

    def _notify(self, targets: Collection[str]) -> None:
        if wakeup.WAITS in targets:
            self._woken.set()

    def wake_waiters(self) -> None:
        self._woken.clear()
        if not conditions.wake_waiters():
            time.sleep(REST_AFTER_NOTHING if self._woken.is_set() else 0)
            self._woken.wait(POLL_EVERY)


class FileWatcher:
    """Looks at each awaited path once, however many orders wait for it, and stores only what has changed."""

    def __init__(self, worker: WorkerContext, targets: Collection[str]) -> None:
        self._worker, self._targets = worker, targets
        self._settling: dict[str, files.Settling] = {}
        self._notes: dict[str, str] = {}
        self._next_look = 0.0

    def look(self) -> None:
        if time.monotonic() < self._next_look:
            return
        began, awaited = time.thread_time(), workstation_waits.awaited_files(self._targets)
        self._settling = {each.resource: self._settling.get(each.resource) or files.Settling() for each in awaited}
        seen = {each: self._look_at(each) for each in awaited}
        # Many paths are looked at less often, so that waiting never costs much.
        pause = (time.thread_time() - began) / SHARE_OF_A_CORE_FOR_FILES
        self._next_look = time.monotonic() + pause

        notes = {each: note for each, (note, _) in seen.items() if note}
        # The workstations of a pool may see different things, so each compares with what it saw itself.
        news = {each.resource: note for each, note in notes.items() if not each.note or self._is_new(each, note)}
        workstation_waits.save_file_notes(news)
        for each, (note, result) in seen.items():
            if isinstance(result, list):
                self._let_waiters_go(each, result)
            elif each.resource in news:
                workstation_waits.files_are_unreadable(each.resource, f"{note}. Mend that, or release this order")
        self._notes = {each.resource: note for each, note in notes.items()}

    def _is_new(self, awaited: AwaitedFile, note: str) -> bool:
        return self._notes.get(awaited.resource) != note

    def _look_at(self, awaited: AwaitedFile) -> tuple[str, list[files.File] | None]:
        """Returns a note for people, and the files if all that match have settled. None means that it cannot tell."""
        where = f"on {self._worker.name}"
        try:
            ids = awaited.workflow_and_version
            return self._look_through(view_for(self._worker, *ids) if ids else files.FileView(), awaited, where)
        except files.Unreadable as error:
            return self._masked(awaited, f"{where}: {error}"), None

    def _look_through(self, view: files.FileView, awaited: AwaitedFile, where: str) -> tuple[str, list[files.File]]:
        pattern = view.expanded(revealed(awaited.pattern, glob.escape))
        if found := view.matching_files(pattern):
            _check_paths_fit_a_variable(found)
        if len(self._settling[awaited.resource].settled(found, awaited.stable)) == len(found) > 0:
            return "", found
        if found:
            return f"it is there {where}, and must not change for {show_duration(awaited.stable)}", []
        if view.is_folder(folder := files.fixed_folder(pattern)):
            is_folder = view.is_folder(pattern)
            return f"that is a folder {where}, and no file" if is_folder else f"nothing matches {where}", []
        return self._masked(awaited, f"there is no folder {folder} {where}"), []

    def _masked(self, awaited: AwaitedFile, text: str) -> str:
        text = text.encode(errors="backslashreplace").decode()
        return mask_for(tuple(hidden_parts(awaited.pattern)), ())(text)

    def _let_waiters_go(self, awaited: AwaitedFile, settled: list[files.File]) -> None:
        if settled:
            paths = mask_for(tuple(hidden_parts(awaited.pattern)), ()).hide(_as_lines(settled))
            while workstation_waits.files_have_settled(awaited.resource, paths):
                progress.made_by("looking for awaited files")


def _as_lines(found: list[files.File]) -> str:
    return "\n".join(sorted(file.path for file in found))


def _check_paths_fit_a_variable(found: list[files.File]) -> None:
    if odd := next((file.path for file in found if "\n" in file.path), None):
        raise files.Unreadable(f"The name of {odd!r} has a line break")
    try:
        check_text("The list of files that match", _as_lines(found))
    except Refusal as refusal:
        raise files.Unreadable(str(refusal).removesuffix(".")) from None


class CommandRunner:
    """Each command gets a thread, so that one that hangs holds up no other."""

    def __init__(self, worker: WorkerContext, targets: Collection[str]) -> None:
        self._worker, self._targets = worker, targets
        self._running: set[CommandTry] = set()
        self._results: queue.SimpleQueue[tuple[CommandTry, ProbeResult]] = queue.SimpleQueue()
        self._numbers = itertools.count()
        self._claims_kept_at = 0.0

    def run_due(self) -> None:
        if (free := COMMANDS_AT_ONCE - len(self._running)) and self._worker.lease.running:
            for each in workstation_waits.claim_commands(self._targets, free):
                self._running.add(each)
                threading.Thread(target=self._run, args=(each, next(self._numbers)), daemon=True).start()
        if time.monotonic() - self._claims_kept_at > settings.LEASE_SECONDS / 3:
            workstation_waits.keep_claims(self._running)
            self._claims_kept_at = time.monotonic()
        try:
            tried, result = self._results.get(timeout=0.5)
        except queue.Empty:
            return
        self._running.remove(tried)
        is_broken, last_line = result.status in BROKEN_CODES, result.output.rpartition("\n")[2]
        broken = f"The command is broken ({result.ending}): {last_line}" if is_broken else ""
        workstation_waits.command_ended(
            tried, result.status == 0, result.output, result.ending, broken.removesuffix(": ")
        )

    def _run(self, tried: CommandTry, number: int) -> None:
        result = ProbeResult(None, "", f"a fault in the worker, on {self._worker.name}")
        try:
            result = run_probe(self._worker, self._probe_for(tried, number))
        finally:
            self._results.put((tried, result))  # Without a result, the claim would be kept for ever.

    def _probe_for(self, tried: CommandTry, number: int) -> Probe:
        about = {"ORCHMON_ORDER": str(tried.order_id), "ORCHMON_ORDER_DATE": tried.date}
        return Probe(
            name=f"wait-{number}",
            script=tried.condition.command,
            shell=tried.workflow.shell,
            timeout=max(tried.condition.every, SHORTEST_COMMAND_TIMEOUT),
            owner=self._worker.owners.of_order(tried.workflow_id, tried.version_id),
            variables=all_revealed(tried.variables) | about,
            secrets=tuple(part for value in tried.variables.values() for part in hidden_parts(value)),
        )
