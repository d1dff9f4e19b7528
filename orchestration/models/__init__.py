"""The stored state. `orchestration.operations` writes it, and `orchestration.queries` reads it."""

from .audit import AuditLine
from .errors import CauseChoice, CauseCount, ErrorEntry, Rule, RuleRestart
from .orders import HistoryLine, Order, OrderCount, Part, SharedVariables, Variables, Wait
from .runs import LogChunk, QueuedRun, Run
from .workflows import NextStart, Version, Workflow
from .workstations import Workstation

__all__ = [
    "AuditLine",
    "CauseChoice",
    "CauseCount",
    "ErrorEntry",
    "HistoryLine",
    "LogChunk",
    "NextStart",
    "Order",
    "OrderCount",
    "Part",
    "QueuedRun",
    "Rule",
    "RuleRestart",
    "Run",
    "SharedVariables",
    "Variables",
    "Version",
    "Wait",
    "Workflow",
    "Workstation",
]
