"""Checks a workflow's calls against the workflows that they name."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from .faults import Unknown, quoted
from .steps import Call, Path, every_step
from .workflows import Workflow


def calls_in(workflow: Workflow) -> Iterator[tuple[Path, Call]]:
    """Yields each call, with its place in the document."""
    return ((path, step) for path, step in every_step(workflow.steps, ("steps",)) if isinstance(step, Call))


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
