"""What a workflow depends on, and what depends on it.

A new way to depend on a workflow needs a line in `_needs_in`, and its key in `KEYS`.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from orchestration.engine import StepGraph
from orchestration.language import EventCondition, Post, WorkflowCondition
from orchestration.language.triggers import WorkflowTrigger
from orchestration.models import Workflow
from orchestration.principal import Principal

from . import stored_text
from .visibility import visible_workflows

KEYS = ("wait", "post", "call", "trigger")  # A definition that has none of these keys is on no other's map.
MOST_NAMES_SEARCHED = 20  # With more, it is quicker to read all the definitions that have such a key.


class Need(NamedTuple):
    words: str  # These are like "waits for the job book of core/loans".
    workflow: str = ""
    event: str = ""


@dataclass(frozen=True)
class Link:
    words: str  # They say what the dependent workflow does.
    workflow: Workflow | None = None  # This is the other end, unless that is a file, say, or cannot be seen.


@dataclass
class WorkflowMap:
    before: list[Link] = field(default_factory=list)
    after: list[Link] = field(default_factory=list)


def map_of(who: Principal, workflow: Workflow) -> WorkflowMap:
    needs, posts = needs_of(workflow.graph), _posts_of(workflow.graph)
    events = {*posts, *(need.event for need in needs if need.event)}
    others, found = linked_workflows(who, naming={workflow.name, *events}), WorkflowMap()
    named = visible_workflows(who).filter(name__in={need.workflow for need in needs if need.workflow})
    by_name = {each.name: each for each in named}
    for need in needs:
        posters = [each for each in others if need.event in _posts_of(each.graph)] if need.event else []
        found.before += [Link(need.words, each) for each in posters] or [Link(need.words, by_name.get(need.workflow))]
    for other in others:
        on_us = (need for need in needs_of(other.graph) if need.workflow == workflow.name or need.event in posts)
        found.after += [Link(need.words, other) for need in on_us]
    return found


def waiting_for_event(who: Principal, event: str) -> list[Workflow]:
    candidates = linked_workflows(who, naming=[event])
    return [each for each in candidates if any(need.event == event for need in needs_of(each.graph))]


@lru_cache(maxsize=2048)
def needs_of(graph: StepGraph) -> list[Need]:
    return list(dict.fromkeys(_needs_in(graph)))


def _needs_in(graph: StepGraph) -> Iterator[Need]:
    for trigger in graph.workflow.trigger:
        if isinstance(trigger, WorkflowTrigger):
            yield Need(f"starts after each success of {trigger.source}", trigger.source)
        else:
            yield Need(f"starts for {'each file' if trigger.kind == 'file' else 'the webhook'} {trigger.source}")
    yield from (Need(f"calls {name}", name) for name in sorted(graph.called_workflows))
    for node in graph.nodes.values():
        for condition in node.wait.conditions if node.wait else ():
            yield Need(
                f"waits for {condition.summary}",
                condition.workflow if isinstance(condition, WorkflowCondition) else "",
                condition.event if isinstance(condition, EventCondition) else "",
            )


@lru_cache(maxsize=2048)
def _posts_of(graph: StepGraph) -> frozenset[str]:
    return frozenset(node.step.event for node in graph.nodes.values() if isinstance(node.step, Post))


def linked_workflows(who: Principal, naming: Collection[str] = ()) -> list[Workflow]:
    """Returns those that may depend on another. Given names of workflows or events, it may leave out the rest."""
    workflows = visible_workflows(who).filter(retired=False)
    if 0 < len(naming) <= MOST_NAMES_SEARCHED:
        return list(stored_text.naming(workflows, naming).order_by("name"))
    return list(stored_text.having_a_key(workflows, KEYS).order_by("name"))
