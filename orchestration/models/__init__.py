"""The stored state. `orchestration.operations` writes it, and `orchestration.queries` reads it."""

from .audit import AuditRecord
from .backfills import Backfill, BackfillItem
from .calendars import Calendar
from .conditions import LetThrough, PostedEvent, PurgedResult, WaitSignal
from .errors import CauseChoice, CauseCount, ErrorEntry, Rule, RuleRestart
from .holds import Breaker, Hold
from .notes import Note
from .orders import HistoryLine, Order, OrderCount, Part, SharedVariables, Variables, Wait
from .plan import DeadlineAlert, StoredPlan, UsualTimes
from .planned_starts import StartDecision
from .resources import Holding, Resource
from .runs import LogChunk, QueuedRun, Run
from .teams import Team
from .triggers import SeenFile, Trigger
from .workflows import NextStart, StoredDefinition, Version, Workflow
from .workstations import Workstation

# Each kind of document that has a name, with the table that says which version is in force. Applying, exporting,
# renaming, pruning and removing all go by this.
TABLES: dict[str, type[Workflow | Rule | StoredDefinition]] = {
    "workflow": Workflow,
    "restart_rule": Rule,
    "calendar": Calendar,
    "resource": Resource,
    "team": Team,
}

__all__ = [
    "TABLES",
    "AuditRecord",
    "Backfill",
    "BackfillItem",
    "Breaker",
    "Calendar",
    "CauseChoice",
    "CauseCount",
    "DeadlineAlert",
    "ErrorEntry",
    "HistoryLine",
    "Hold",
    "Holding",
    "LetThrough",
    "LogChunk",
    "NextStart",
    "Note",
    "Order",
    "OrderCount",
    "Part",
    "PostedEvent",
    "PurgedResult",
    "QueuedRun",
    "Resource",
    "Rule",
    "RuleRestart",
    "Run",
    "SeenFile",
    "SharedVariables",
    "StartDecision",
    "StoredDefinition",
    "StoredPlan",
    "Team",
    "Trigger",
    "UsualTimes",
    "Variables",
    "Version",
    "Wait",
    "WaitSignal",
    "Workflow",
    "Workstation",
]
