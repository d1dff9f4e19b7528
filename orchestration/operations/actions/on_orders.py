"""The actions on orders and their runs. `LEGAL` is in `engine.states`, because the engine enforces it too."""

from functools import partial
from typing import TYPE_CHECKING

from orchestration.engine.answers import why_not_answerable
from orchestration.engine.conditions import why_not_releasable
from orchestration.engine.states import LEGAL, OrderState
from orchestration.principal import Role
from orchestration.queries import approvers

from .declaration import REASON, Action, Option, OptionType, Target

if TYPE_CHECKING:
    from orchestration.models import Order, Run

ANSWER = (
    Option("step", OptionType.STEP, "Answer only the question at this step or stream's job.", "Which question", ""),
    Option(
        "fingerprint", OptionType.TEXT, "Refuse if the order has changed since it had this fingerprint.", default=""
    ),
    REASON,
)


def _flag(name: str, label: str, help: str, default: bool = False) -> Option:
    return Option(name, OptionType.FLAG, help, label, default)


def _check_suspend(order: "Order") -> str:
    return "It is being cancelled." if order.position.cancelled else ""


def _check_resubmit(order: "Order") -> str:
    if order.parent_id and not order.branch:  # The reader may not be allowed to view the caller.
        return "It was called by another order. Resume or resubmit that one."
    if order.parent_id:
        return f"It is a child. Resume or resubmit its parent, order {order.parent_id}."
    if order.workflow.retired:
        return f"The workflow {order.workflow.name} was removed. Apply its file again to bring it back."
    if not order.workflow.enabled:
        return f"The workflow {order.workflow.name} is disabled ({order.workflow.disabled_because})."
    return ""


def _check_holds_its_order(run: "Run") -> str:
    from orchestration.operations.runs import holding  # It needs Django, which this module must not load.

    if holding(run.order_id, [run]):
        return ""
    return "Only a failed run that still holds up its order can be confirmed or rerun."


ON_ORDERS = (
    Action(
        name="resume",
        target=Target.ORDER,
        operation="orders:resume_with",
        bulk=True,
        states=LEGAL["resume"],
        options=(
            Option("at", OptionType.STEP, "The label of the step to go on at, earlier or later.", "Go on at", ""),
            _flag("skip", "Skip the step", "Pass over the step that the order stands at, or a stream's failed jobs."),
            Option("variables", OptionType.VARIABLES, "Change a variable.", "Variables"),
            _flag("fresh", "Start afresh", "Run the step anew, not as a restart from its checkpoint."),
            _flag("latest", "Move to the newest version", "Go on with the workflow's newest version."),
            REASON,
        ),
        summary="Let failed or suspended orders go on.",
        explanation="An order goes on where it stands, and runs its failed step again. The oldest goes first.",
        done="Resumed {}",
        examples=(
            'orchmon resume 17 --reason "disk freed"',
            "orchmon resume 17 --at extract --set region=apac --dry-run",
            "orchmon orders --state suspended --ids | orchmon resume -",
        ),
        in_rows=True,
        primary=True,
    ),
    Action(
        name="release",
        target=Target.ORDER,
        operation="orders:release",
        states={OrderState.WAITING, OrderState.RUNNING, OrderState.FAILED, OrderState.SUSPENDED},
        check=lambda order: why_not_releasable(order.position),
        options=(
            Option("step", OptionType.STEP, "Release only the wait at this step or stream's job.", "Which wait", ""),
            REASON,
        ),
        summary="Let orders past the wait where they stand.",
        explanation="The order goes on as if what is missing there had come. It still waits for everything else.",
        done="Released {}",
        examples=('orchmon release 17 --reason "agreed by phone"', "orchmon release 17 --step report"),
    ),
    Action(
        name="approve",
        target=Target.ORDER,
        operation="approvals:approve",
        role=Role.VIEWER,  # Those whom `by` names need not be operators.
        forbids=approvers.why_none,
        check=lambda order: why_not_answerable(order.position),
        options=ANSWER,
        summary="Approve what orders ask.",
        explanation="The order goes on with these variables. If a person changes one, or the version, it asks again.",
        done="Approved {}",
        examples=('orchmon approve 17 --reason "invoice checked"',),
        primary=True,
    ),
    Action(
        name="reject",
        target=Target.ORDER,
        operation="approvals:reject",
        role=Role.VIEWER,
        forbids=partial(approvers.why_none, approving=False),
        check=lambda order: why_not_answerable(order.position),
        options=ANSWER,
        summary="Turn down what orders ask.",
        explanation="The step fails, and nothing behind it runs. If the order is resumed, it asks again.",
        done="Rejected {}",
        examples=('orchmon reject 17 --reason "wrong account"',),
        dangerous=True,
    ),
    Action(
        name="suspend",
        target=Target.ORDER,
        operation="orders:suspend",
        bulk=True,
        states=LEGAL["suspend"],
        check=_check_suspend,
        options=(REASON, _flag("kill", "Stop running jobs now", "Stop a running job instead of letting it end.")),
        summary="Hold orders where they stand, once their running job has ended.",
        explanation="Nothing more starts in an order until someone resumes it. Its children are suspended too.",
        done="Suspended {}",
        examples=('orchmon suspend 17 18 --reason "wait for the fix"',),
        in_rows=True,
        icon="pause",
    ),
    Action(
        name="cancel",
        target=Target.ORDER,
        operation="orders:cancel",
        bulk=True,
        states=LEGAL["cancel"],
        options=(REASON, _flag("kill", "Stop running jobs now", "Stop a running job instead of letting it end.", True)),
        summary="End orders for good, with a failed outcome.",
        explanation="This is final, and the outcome is failed. No catch block or recovery follows, and children are"
        " cancelled too.",
        done="Cancelled {}",
        examples=(
            'orchmon cancel 17 --reason "not needed today"',
            "orchmon errors list --workflow 'test/*' --ids | orchmon cancel -",
        ),
        in_rows=True,
        icon="ban",
        dangerous=True,
    ),
    Action(
        name="priority",
        target=Target.ORDER,
        operation="priority:set_priority",
        bulk=True,
        states=LEGAL["cancel"],
        options=(
            Option("priority", OptionType.NUMBER, "From 0 to 99. The usual one is 50.", "Priority", required=True),
            REASON,
        ),
        summary="Change the priority of open orders.",
        explanation="A higher priority goes first for slots, places and units of resources. Children get it too, and"
        " no running job is stopped.",
        done="Changed the priority of {}",
        examples=('orchmon priority 17 --priority 90 --reason "payments close at 16:00"',),
        label="Set priority",
    ),
    Action(
        name="resubmit",
        target=Target.ORDER,
        operation="resubmit_together:resubmit",
        states=LEGAL["resubmit"],
        check=_check_resubmit,
        options=(
            Option("at", OptionType.STEP, "The label of the step to start at.", "Begin at", ""),
            Option("variables", OptionType.VARIABLES, "Change a variable, or give one that is new.", "Variables"),
            Option(
                "also", OptionType.ORDERS, "Also resubmit such orders as it let through their waits.", "Also resubmit"
            ),
            REASON,
        ),
        summary="Submit final orders again, as new orders.",
        explanation="A new order starts with the old one's variables and date, on the workflow's newest version.",
        done="Resubmitted {}",
        examples=("orchmon resubmit 17 --at load",),
        in_rows=True,
    ),
    Action(
        name="restart",
        target=Target.FAILED_ORDER,
        operation="errors:restart",
        bulk=True,
        states={OrderState.FAILED},
        options=(REASON,),
        summary="Restart orders that are on the error list.",
        explanation="Each order runs its failed step again, oldest first. In a stream, only the jobs of the chosen"
        " failures do.",
        done="Restarted {}",
    ),
    Action(
        name="rerun",
        target=Target.RUN,
        operation="runs:rerun",
        check=_check_holds_its_order,
        options=(REASON,),
        summary="Run the jobs of failed runs again.",
        explanation="The job gets a new run, and its order goes on from the result.",
        done="Asked for a rerun of {}",
        examples=("orchmon rerun 412",),
    ),
    Action(
        name="confirm",
        target=Target.RUN,
        operation="runs:confirm",
        check=_check_holds_its_order,
        options=(REASON,),
        summary="Count failed runs as succeeded, so that their successors start.",
        explanation="The job is not run again. It counts as succeeded, with its real result noted beside it.",
        done="Confirmed {}",
        examples=('orchmon confirm 412 --reason "loaded by hand"',),
        label="Confirm as SUCC",
    ),
)
