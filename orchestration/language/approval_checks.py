"""Finds each `try` that would take an order past an approval which was rejected, timed out or never asked."""

from collections.abc import Iterator, Sequence

from .documents import Document
from .faults import Fault
from .steps import Approve, Fail, Finish, ForEach, Fork, If, Path, Step, Stream, Try, every_step
from .workflows import Workflow


def approval_faults(documents: Sequence[Document]) -> Iterator[tuple[Document, Fault]]:
    for document in documents:
        if isinstance(document.definition, Workflow) and _has_approval(document.definition.steps):
            for path, cause in _faults_in(document.definition.steps, ("steps",), False, False):
                yield document, Fault(document.line_of(*path), cause)


def _faults_in(
    steps: Sequence[Step], path: Path, more_follow: bool, parent_goes_on: bool
) -> Iterator[tuple[Path, str]]:
    """`more_follow` says whether steps run after these, and `parent_goes_on` whether any do after their branch."""
    for index, step in enumerate(steps):
        here, followed = (*path, index), more_follow or index < len(steps) - 1
        if isinstance(step, Try) and followed and _has_approval(step.steps) and not _stops(step.catch, parent_goes_on):
            ending = "`finish: failed`" if parent_goes_on else "`finish`"
            cause = "the steps after this try would run without the approval in it"
            yield here, f"{cause}; end its catch with {ending} or `fail`, or move the approval before the try"
        makes_children = isinstance(step, Fork | ForEach)
        for keys, block in _blocks_of(step):
            yield from _faults_in(block, (*here, *keys), followed, followed if makes_children else parent_goes_on)


def _blocks_of(step: Step) -> Iterator[tuple[Path, Sequence[Step]]]:
    for name, key in step.file_keys().items():
        if name in ("steps", "catch", "then", "otherwise"):
            yield (key,), getattr(step, name)
    for branch, block in step.branches.items() if isinstance(step, Fork) else ():
        yield ("fork", branch), block


def _has_approval(steps: Sequence[Step]) -> bool:
    return any(
        isinstance(step, Approve) or (isinstance(step, Stream) and any(job.question for job in step.jobs.values()))
        for _, step in every_step(steps)
    )


def _stops(catch: Sequence[Step], parent_goes_on: bool) -> bool:
    """A branch that finishes as successful lets its parent go on, so it does not stop the order."""
    finishes = (step for _, step in every_step(catch) if isinstance(step, Finish))
    return _never_gets_to_its_end(catch) and not (parent_goes_on and any(f.outcome == "successful" for f in finishes))


def _never_gets_to_its_end(steps: Sequence[Step]) -> bool:
    last = steps[-1] if steps else None
    if isinstance(last, If):
        return _never_gets_to_its_end(last.then) and _never_gets_to_its_end(last.otherwise)
    return isinstance(last, Finish | Fail)
