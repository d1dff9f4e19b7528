"""Submits an order for each file that a workstation has found: exactly one, however many workers find it."""

import os
from collections.abc import Collection, Sequence
from hashlib import blake2b

from orchestration.db.transactions import transactional
from orchestration.hidden_text import hide, without_reserved
from orchestration.language.triggers import FileTrigger
from orchestration.models import Trigger, Workstation
from orchestration.store import CHUNK, UnitOfWork
from orchestration.store.triggers import mark_seen, seen_among

from . import triggers
from .submit import LONGEST_REASON, Submission, add_orders

File = tuple[str, int, int]  # A file is known by its path, its size and its time.
DIGESTS_AT_ONCE = 5000


def file_triggers_for(workstations: Collection[str]) -> list[Trigger]:
    return list(Trigger.objects.filter(kind=FileTrigger.kind, workstation__in=workstations).select_related("workflow"))


def seen_before(trigger: Trigger, files: Sequence[File]) -> set[File]:
    """Returns those that have had their order. It takes no lock, so `submit_files` checks the others again."""
    seen = set[File]()
    for start in range(0, len(files), DIGESTS_AT_ONCE):
        by_digest = {_digest_of(file): file for file in files[start : start + DIGESTS_AT_ONCE]}
        seen.update(by_digest[digest] for digest in seen_among(trigger.workflow_id, by_digest))
    return seen


def submit_files(trigger: Trigger, files: Sequence[File]) -> None:
    """The orders get their ids in the sequence of the files."""
    for start in range(0, len(files), CHUNK):
        _submit(trigger, files[start : start + CHUNK])


@transactional
def _submit(seen: Trigger, files: Sequence[File]) -> None:
    unit = UnitOfWork()
    if not (trigger := triggers.lock(unit, seen)):
        return
    definition, paths = trigger.definition, {_digest_of(file): file[0] for file in files}
    assert isinstance(definition, FileTrigger)
    for digest in seen_among(trigger.workflow_id, paths):
        del paths[digest]
    submissions = [
        Submission(
            trigger.workflow.name,
            dict.fromkeys(definition.variables_given, hide(path, [])),
            reason=f"for the file {without_reserved(path)}"[:LONGEST_REASON],
            hold_if_disabled=True,
        )
        for path in paths.values()
    ]
    mark_seen(trigger.workflow_id, paths)
    add_orders(unit, submissions, triggers.PRINCIPAL)
    unit.commit()


def _digest_of(file: File) -> str:
    path, size, modified = file
    return blake2b(os.fsencode(f"{size} {modified} {path}"), digest_size=16).hexdigest()


def report(trigger: Trigger, workstation: str, problem: str) -> None:
    """Takes what a workstation found when it looked, which is "" if all is well.

    In a pool, one workstation may have a problem that another has not. It stands for as long as the first is online.
    """
    is_known = trigger.problem_on == workstation if problem else not trigger.problem
    if is_known:
        return
    others = Workstation.objects.filter(name=trigger.problem_on).exclude(name=workstation)
    if any(each.online for each in others):
        return
    if problem:
        triggers.announce_problem(trigger, f"On {workstation}: {problem}.", workstation)
    else:
        triggers.clear_problem(trigger)
