"""The stored state. Only `orchestration.operations` writes it."""

from .audit import AuditLine
from .errors import CauseTally, ErrorEntry, Rule, RuleRestart
from .orders import HistoryLine, Order, Part, Tally, Timer, Variables
from .runs import LogChunk, Run, Ticket
from .workflows import Trigger, Version, Workflow
from .workstations import Workstation

__all__ = [
    "AuditLine",
    "CauseTally",
    "ErrorEntry",
    "HistoryLine",
    "LogChunk",
    "Order",
    "Part",
    "Rule",
    "RuleRestart",
    "Run",
    "Tally",
    "Ticket",
    "Timer",
    "Trigger",
    "Variables",
    "Version",
    "Workflow",
    "Workstation",
]
