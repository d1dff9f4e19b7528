"""Watches the folders of the file triggers that name this workstation or one of its pools."""

import logging
import threading
from collections.abc import Callable, Collection
from functools import partial
from itertools import takewhile
from time import monotonic, thread_time

from orchestration.language.triggers import FileTrigger
from orchestration.models import Trigger
from orchestration.operations import file_triggers
from orchestration.operations.isolation import OUTAGE

from .files import File, FileView, Settling, Unreadable, fixed_folder

log = logging.getLogger(__name__)
EVERY = 1.0  # seconds
# After listing a folder, or checking all its old files, a watch leaves that alone for so many times the CPU time that
# it took. Each then takes about 1% of a core, however large the folder is.
REST_FACTOR = 100
COARSEST_TIME = 2  # seconds; on some file systems two changes this close together give a folder the same time
USUAL_LOOK = 0.05  # A look that is done within so many seconds is followed up in the same round.
HANGS_AFTER = 300
ViewFinder = Callable[[int, int], FileView]  # It takes the ids of a workflow and of its version.


class Watch:
    """What one worker knows of the files that match one glob. It never asks the database."""

    def __init__(self, pattern: str, clock: Callable[[], float] = monotonic) -> None:
        self.pattern, self.problem, self._clock = pattern, "", clock
        self._view = FileView()
        self.fresh: list[File] = []  # The last look found these for the first time.
        self._done: dict[str, File] = {}  # These have had their order.
        self._waiting: dict[str, File] = {}
        self._odd: set[str] = set()  # These paths had a problem, and are tried again at each look.
        self._listing_problem = ""
        self._list_at = self._check_all_at = clock()
        self._folder_time: int | None = None
        self._listed_at = self._folder_changed_at = clock()
        self._settling = Settling(clock)

    def look(self, find_view: Callable[[], FileView] = FileView) -> None:
        """Looks at the files that are waiting and, as often as their number allows, for new and rewritten ones."""
        try:
            self._view = find_view()
            self._look()
        except Unreadable as error:
            self.fresh, self._waiting, self.problem = [], {}, str(error)
            self._check_all_at = self._clock()

    def _look(self) -> None:
        paths, self._odd, self.problem = {*self._waiting, *self._odd}, set(), ""
        may_have_new_files = self._folder_may_have_changed()
        if self._clock() >= self._check_all_at:
            began = thread_time()
            paths.update(self._new_paths())
            paths.update(path for path, file in self._done.items() if self._file_at(path) != file)
            self._check_all_at = self._clock() + REST_FACTOR * (thread_time() - began)
        elif may_have_new_files and self._clock() >= self._list_at:
            began = thread_time()
            paths.update(self._new_paths())
            self._list_at = self._clock() + REST_FACTOR * (thread_time() - began)
        found = {path: file for path in paths if (file := self._file_at(path)) and file != self._done.get(path)}
        self.fresh = [file for path, file in found.items() if file != self._waiting.get(path)]
        self._waiting, self.problem = found, self._listing_problem or self.problem

    def _folder_may_have_changed(self) -> bool:
        """A folder's time changes when a name comes or goes. That tells nothing of its subfolders."""
        folder, _, name = self.pattern.rpartition("/")
        folder_time = self._view.changed_at(folder or "/") if name != "**" else None  # With a wildcard it is None too.
        if folder_time is None or folder_time != self._folder_time:
            self._folder_time, self._folder_changed_at = folder_time, self._clock()
        return self._listed_at <= self._folder_changed_at + COARSEST_TIME

    def _new_paths(self) -> set[str]:
        self._listed_at = self._clock()
        try:
            listed = set(self._view.matching_paths(self.pattern))
        except Unreadable as error:
            self._listing_problem = str(error)
            return set()
        folder = fixed_folder(self._view.expanded(self.pattern))
        is_there = self._view.is_folder(folder)
        self._listing_problem = "" if is_there else f"The folder {folder} does not exist, or cannot be reached"
        for path in self._done.keys() - listed:
            del self._done[path]
        return listed.difference(self._done)

    def _file_at(self, path: str) -> File | None:
        """A file with a problem holds up no other."""
        try:
            file = self._view.file_at(path)
            path.encode()
        except (Unreadable, UnicodeEncodeError) as error:
            self.problem = str(error) if isinstance(error, Unreadable) else f"The name {path} is not UTF-8; rename it"
            self._odd.add(path)
            return None
        return file

    def ready(self, stable: float) -> list[File]:
        """Returns the files that have settled, oldest first.

        An older file that was found a little later still goes first, but a file waits for that only for a while.
        """
        files = sorted(self._waiting.values(), key=lambda file: (file.modified_ns, file.path))
        settled = set(self._settling.settled(files, stable))
        in_turn = list(takewhile(settled.__contains__, files))
        overdue = set(self._settling.settled(files, 2 * (stable + EVERY)))
        return in_turn + [file for file in files[len(in_turn) :] if file in overdue]

    def mark_done(self, files: Collection[File]) -> None:
        for file in files:
            self._done[file.path] = self._waiting.pop(file.path)


def _own_view(workflow_id: int, version_id: int) -> FileView:
    return FileView()


class FileTriggers:
    """Each look has a thread of its own, so that a network folder which hangs holds up no other trigger."""

    def __init__(self, workstation: str, targets: Collection[str], view_for: ViewFinder = _own_view) -> None:
        """`targets` holds the workstation's name and its pools."""
        self._workstation, self._targets, self._view_for = workstation, targets, view_for
        self._watches: dict[int, Watch] = {}
        self._name_patterns: dict[int, str | None] = {}
        self._looks: dict[int, tuple[threading.Thread, float]] = {}  # Each comes with the time when it began.

    def run(self, patience: float = USUAL_LOOK) -> None:
        triggers = file_triggers.file_triggers_for(self._targets)
        self._forget_edited(triggers)
        self._watches = {each.id: self._watches.get(each.id) or Watch(each.source) for each in triggers}
        self._looks = {each.id: self._looks.get(each.id) or self._begin_look(each) for each in triggers}
        until = monotonic() + patience
        for trigger in triggers:
            thread, began = self._looks[trigger.id]
            thread.join(max(until - monotonic(), 0))
            if not thread.is_alive():
                del self._looks[trigger.id]
                file_triggers.report(trigger, self._workstation, self._follow_up(trigger))
            elif monotonic() - began > HANGS_AFTER:
                file_triggers.report(trigger, self._workstation, f"{fixed_folder(trigger.source)} does not answer")

    def _forget_edited(self, triggers: Collection[Trigger]) -> None:
        """A file that a trigger has passed over may match its new `name_matches`, so its watch begins afresh."""
        patterns = {each.id: getattr(each.definition, "name_matches", None) for each in triggers}
        for number, pattern in patterns.items():
            if self._name_patterns.get(number) != pattern:
                self._watches.pop(number, None)
                self._looks.pop(number, None)
        self._name_patterns = patterns

    def _follow_up(self, trigger: Trigger) -> str:
        """Submits the orders for what a look has found. Returns the trigger's problem, if it has one."""
        watch = self._watches[trigger.id]
        try:
            definition = trigger.definition
            assert isinstance(definition, FileTrigger)
            taken = [file for file in watch.fresh if definition.takes(file.path)]
            new = set(taken).difference(file_triggers.seen_before(trigger, taken))
            watch.mark_done([file for file in watch.fresh if file not in new])
            ready = watch.ready(definition.stable)
            file_triggers.submit_files(trigger, ready)
            watch.mark_done(ready)
        except OUTAGE:
            raise  # This includes a transaction that timed out because the worker was frozen. The next round retries.
        except Exception as error:
            if not trigger.problem:
                log.exception("No order could be submitted for %s", trigger.source)
            return f"No order could be submitted ({type(error).__name__}: {error})"
        return watch.problem

    def _begin_look(self, trigger: Trigger) -> tuple[threading.Thread, float]:
        find_view = partial(self._view_for, trigger.workflow_id, trigger.workflow.version_id)
        thread = threading.Thread(target=self._watches[trigger.id].look, args=[find_view], name="look", daemon=True)
        thread.start()
        return thread, monotonic()
