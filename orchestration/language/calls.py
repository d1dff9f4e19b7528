"""Checks a workflow's calls against the workflows that they name."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from .faults import Unknown, quoted
from .model import Model
from .steps import BaseStep, Call
from .workflows import Workflow

Path = tuple[str | int, ...]  # These keys and positions lead from the top of a document to a value.


def calls_in(workflow: Workflow) -> Iterator[tuple[Path, Call]]:
    return _calls_below(workflow, ())


def _calls_below(value: object, path: Path) -> Iterator[tuple[Path, Call]]:
    if isinstance(value, Call):
        yield path, value
    elif isinstance(value, Workflow):
        yield from _calls_below(value.steps, ("steps",))
    elif isinstance(value, BaseStep):
        yield from _calls_in_fields(value, path)
    elif isinstance(value, dict | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _calls_below(item, (*path, key))


def _calls_in_fields(step: Model, path: Path) -> Iterator[tuple[Path, Call]]:
    for field, key in step.file_keys().items():
        yield from _calls_below(getattr(step, field), (*path, key))


def misfits(call: Call, callee: Workflow) -> Iterator[str]:
    """Says in which ways the call does not fit the callee's variables."""
    for name in dict.fromkeys([*call.variables, *call.returns]):
        if name not in callee.variables:
            yield f"in {callee.name}: {Unknown('variable', name, callee.variables).with_hint()}"
    for name, variable in callee.variables.items():
        if variable.required and name not in call.variables:
            yield f"{callee.name} requires the variable {quoted(name)}; give it under the call's variables"


def way_back(start: str, first: str, following: Callable[[str], Iterable[str]]) -> Sequence[str]:
    """Returns a shortest chain of workflows from `start` over `first` back to `start`, or nothing if there is none."""
    chains, seen = [[start, first]], {first}
    for chain in chains:  # The list grows, so this is a breadth-first search.
        if chain[-1] == start:
            return chain
        for name in following(chain[-1]):
            if name not in seen:
                seen.add(name)
                chains.append([*chain, name])
    return ()
