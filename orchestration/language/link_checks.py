"""Finds the calls and triggers that name a missing workflow, do not fit it, or close a cycle."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from .calls import calls_in, misfits, way_back
from .documents import Document
from .faults import Fault, quoted
from .steps import Path
from .triggers import WebhookTrigger, WorkflowTrigger
from .wait_checks import awaited_by
from .workflows import Workflow, WorkflowLookup

MOST_OF_A_CYCLE_SHOWN = 10


def link_faults(
    documents: Sequence[Document], stored: WorkflowLookup | None, stored_triggers: Iterable[tuple[str, str]] = ()
) -> Iterator[tuple[Document, Fault]]:
    """`stored_triggers` pairs a workflow's name with that of a stored one which it triggers."""
    given = {each.name: each.definition for each in documents if isinstance(each.definition, Workflow)}
    links = _Links(given, stored, stored_triggers)
    for document in documents:
        if isinstance(workflow := document.definition, Workflow):
            for check in (links.faults_of_calls, links.faults_of_triggers, links.faults_of_waits):
                yield from ((document, Fault(document.line_of(*path), cause)) for path, cause in check(workflow))


class _Cycles:
    """`links_of` gives the workflows that one leads to, each with a verb such as "calls"."""

    def __init__(self, names: Iterable[str], links_of: Callable[[str], Mapping[str, str]]) -> None:
        self._links: dict[str, Mapping[str, str]] = {}
        todo = list(names)
        while todo:
            if (name := todo.pop()) not in self._links:
                self._links[name] = links_of(name)
                todo += self._links[name]
        try:
            TopologicalSorter(self._links).prepare()  # This one pass spares a search for each link.
            self._there_is_one = False
        except CycleError:
            self._there_is_one = True

    def through(self, start: str, first: str, verb: str) -> str:
        """Describes a cycle that begins with the link from `start` to `first`, if that has a link with this verb."""
        if not self._there_is_one or start not in self._links:
            return ""
        steps = [(self._links[name][to], to) for name, to in pairwise(way_back(start, first, self._links.__getitem__))]
        words = [" ".join(step) for step in steps]
        if len(words) > MOST_OF_A_CYCLE_SHOWN:
            words[MOST_OF_A_CYCLE_SHOWN - 1 : -1] = ["leads on to another"]
        return f"{start} {', which '.join(words)}" if verb in (each for each, _ in steps) else ""


class _Links:
    def __init__(
        self, given: Mapping[str, Workflow], stored: WorkflowLookup | None, stored_triggers: Iterable[tuple[str, str]]
    ) -> None:
        self._must_exist = stored is not None
        self._find = cache(lambda name: given.get(name) or (stored(name) if stored else None))
        self._webhooks: dict[str, str] = {}
        followers: dict[str, dict[str, str]] = defaultdict(dict)
        for source, follower in stored_triggers:
            if follower not in given:
                followers[source][follower] = "triggers"
        for workflow in given.values():
            for trigger in workflow.trigger:
                if isinstance(trigger, WorkflowTrigger):
                    followers[trigger.source][workflow.name] = "triggers"
        self._starting = _Cycles(given, lambda name: followers[name] | self._callees_of(name))
        self._waiting = _Cycles(given, lambda name: self._awaited_by(name) | self._callees_of(name))

    def _callees_of(self, name: str) -> dict[str, str]:
        workflow = self._find(name)
        return {call.workflow: "calls" for _, call in calls_in(workflow)} if workflow else {}

    def _awaited_by(self, name: str) -> dict[str, str]:
        workflow = self._find(name)
        return {other: "waits for" for _, other in _waits_for_whole_orders(workflow)} if workflow else {}

    def faults_of_calls(self, workflow: Workflow) -> Iterator[tuple[Path, str]]:
        for path, call in calls_in(workflow):
            if callee := self._find(call.workflow):
                yield from ((path, cause) for cause in misfits(call, callee))
            elif self._must_exist:
                yield path, _missing(call.workflow)
            if cycle := self._starting.through(workflow.name, call.workflow, "triggers"):
                yield path, _endless(cycle)
            elif cycle := self._starting.through(workflow.name, call.workflow, "calls"):
                yield path, f"calls may not be recursive: {cycle}"
            elif cycle := self._waiting.through(workflow.name, call.workflow, "waits for"):
                yield path, _stuck(cycle)

    def faults_of_triggers(self, workflow: Workflow) -> Iterator[tuple[Path, str]]:
        for index, trigger in enumerate(workflow.trigger):
            path, source = ("trigger", index), trigger.source
            if isinstance(trigger, WebhookTrigger):
                if (owner := self._webhooks.setdefault(source, workflow.name)) != workflow.name:
                    yield path, f"the webhook {quoted(source)} belongs to {owner} already"
            elif isinstance(trigger, WorkflowTrigger):
                if self._must_exist and not self._find(source):
                    yield path, _missing(source)
                elif cycle := self._starting.through(source, workflow.name, "triggers"):
                    yield path, _endless(cycle)

    def faults_of_waits(self, workflow: Workflow) -> Iterator[tuple[Path, str]]:
        """`wait_checks` finds the cycles that have no call."""
        for path, other in _waits_for_whole_orders(workflow):
            if cycle := self._waiting.through(workflow.name, other, "calls"):
                yield path, _stuck(cycle)


def _waits_for_whole_orders(workflow: Workflow) -> Iterator[tuple[Path, str]]:
    """A callee may well wait for one of its caller's jobs, or for its caller's order of another date."""
    return ((path, each.workflow) for path, each in awaited_by(workflow) if each.date == "same" and not each.job)


def _missing(name: str) -> str:
    return f"the workflow {quoted(name)} is neither stored nor applied with this one"


def _endless(cycle: str) -> str:
    return f"this cycle would start orders for ever: {cycle}"


def _stuck(cycle: str) -> str:
    return f"these workflows would wait for each other on the same date: {cycle}"
