"""The language of definitions. It turns text into checked, immutable definitions, and does not use Django."""

from .addresses import parse_addresses
from .calendars import Calendar, Calendars
from .clock_times import ClockTime
from .conditions import (
    CommandCondition,
    Condition,
    EventCondition,
    FileCondition,
    TimeCondition,
    Waiting,
    WorkflowCondition,
)
from .cross_checks import faults_among
from .documents import KINDS, Definition, Document, DocumentFaults, read, restore
from .durations import parse_duration, show_duration
from .expressions import ExpressionError, evaluate
from .faults import Fault, Faults
from .jobs import ActiveVariable, Job, ReturnCodes
from .limits import MAX_BYTES
from .needs import LARGEST_CAPACITY
from .notifications import Channel, Mail, NotificationSettings, Secret
from .recovery import Recovery, RecoveryJob
from .resources import Resource
from .rules import Match, RestartRule
from .schedules import Schedule
from .schema import json_schema
from .steps import Fail, Finish, ForEach, Fork, If, JobStep, Post, Retry, Step, Stream, Try, WaitStep
from .streams import Dependency
from .teams import Team, Teams
from .templates import fill
from .timetables import Start, Timetable, calendar_of, starts_between, timetables_of
from .workflows import Variable, Workflow

__all__ = [
    "KINDS",
    "LARGEST_CAPACITY",
    "MAX_BYTES",
    "ActiveVariable",
    "Calendar",
    "Calendars",
    "Channel",
    "ClockTime",
    "CommandCondition",
    "Condition",
    "Definition",
    "Dependency",
    "Document",
    "DocumentFaults",
    "EventCondition",
    "ExpressionError",
    "Fail",
    "Fault",
    "Faults",
    "FileCondition",
    "Finish",
    "ForEach",
    "Fork",
    "If",
    "Job",
    "JobStep",
    "Mail",
    "Match",
    "NotificationSettings",
    "Post",
    "Recovery",
    "RecoveryJob",
    "Resource",
    "RestartRule",
    "Retry",
    "ReturnCodes",
    "Schedule",
    "Secret",
    "Start",
    "Step",
    "Stream",
    "Team",
    "Teams",
    "TimeCondition",
    "Timetable",
    "Try",
    "Variable",
    "WaitStep",
    "Waiting",
    "Workflow",
    "WorkflowCondition",
    "calendar_of",
    "evaluate",
    "faults_among",
    "fill",
    "json_schema",
    "parse_addresses",
    "parse_duration",
    "read",
    "restore",
    "show_duration",
    "starts_between",
    "timetables_of",
]
