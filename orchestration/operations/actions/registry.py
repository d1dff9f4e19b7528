"""Every action, with its legality, role, options and wording. Buttons show in the order of this list.

An action that names no `role` needs an operator. `LEGAL` is in `engine.states`, because the engine enforces it too.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

from orchestration.engine.answers import why_not_answerable
from orchestration.engine.conditions import why_not_releasable
from orchestration.engine.states import LEGAL, OrderState
from orchestration.language import KINDS
from orchestration.principal import Principal, Role
from orchestration.queries import approvers
from orchestration.refusals import NotFound

from .declaration import Action, Option, OptionType, Target
from .rights import permits

if TYPE_CHECKING:
    from orchestration.models import Order, Run

REASON = Option("reason", OptionType.TEXT, "Why; it goes into the history.", "Reason", default="")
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


ACTIONS = (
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
    Action(
        name="enable",
        target=Target.WORKFLOW,
        operation="workflows:enable",
        check=lambda workflow: "It is enabled already." if workflow.enabled else "",
        idempotent=True,
        options=(REASON,),
        summary="Let workflows take orders again, and release those held.",
        explanation="The workflow takes orders again, and those that were held start.",
        done="Enabled {}",
        examples=("orchmon enable edi/send",),
        primary=True,
    ),
    Action(
        name="disable",
        target=Target.WORKFLOW,
        operation="workflows:disable",
        check=lambda workflow: "" if workflow.enabled else "It is disabled already.",
        idempotent=True,
        options=(REASON,),
        summary="Refuse new orders, and hold those that have not started.",
        explanation="The workflow takes no new orders, by schedule or by hand. Orders that have not started are held,"
        " and the others go on.",
        done="Disabled {}",
        examples=('orchmon disable edi/send --reason "ERP upgrade"',),
    ),
    Action(
        name="remove",
        target=Target.DEFINITION,
        operation="definitions:remove",
        role=Role.ADMIN,
        options=(Option("kind", OptionType.CHOICE, "Needed only if two kinds share the name.", choices=tuple(KINDS)),),
        summary="Retire a definition, keeping its history.",
        explanation="A removed workflow takes no more orders and its schedules stop, but its open orders go on. A"
        " removed rule restarts nothing more. What another definition names cannot be removed. Applying it"
        " again brings it back.",
        done="Removed {}",
        examples=("orchmon remove finance/old-close",),
        dangerous=True,
    ),
    Action(
        name="pause",
        target=Target.RULE,
        operation="rules:pause",
        check=lambda rule: "It is paused already." if rule.paused else "",
        idempotent=True,
        summary="Stop a rule from restarting anything.",
        explanation="The rule runs no probe and restarts no order until it is unpaused. If its circuit breaker is open,"
        " the jobs that wait behind it start.",
        done="Paused {}",
    ),
    Action(
        name="unpause",
        target=Target.RULE,
        operation="rules:unpause",
        check=lambda rule: "" if rule.paused else "It is not paused.",
        idempotent=True,
        summary="Let a paused rule work again.",
        explanation="The rule looks at the error list at once, and restarts the orders that it matches.",
        done="Unpaused {}",
    ),
    Action(
        name="drain",
        target=Target.WORKSTATION,
        operation="workstations:drain",
        check=lambda workstation: "It is drained already." if workstation.draining else "",
        idempotent=True,
        summary="Give a workstation no new runs.",
        explanation="Its running jobs go on. It takes no new runs until it is undrained, even across restarts.",
        done="{} takes no new runs",
        examples=("orchmon drain etl-2 --wait && ssh etl-2 reboot",),
    ),
    Action(
        name="undrain",
        target=Target.WORKSTATION,
        operation="workstations:undrain",
        check=lambda workstation: "" if workstation.draining else "It is not drained.",
        idempotent=True,
        summary="Let a drained workstation take runs again.",
        explanation="It takes new runs as soon as it has a free slot.",
        done="{} takes runs again",
        examples=("orchmon undrain etl-2",),
    ),
    Action(
        name="forget",
        target=Target.WORKSTATION,
        operation="workstations:forget",
        check=lambda workstation: "It is online. Stop its worker first." if workstation.online else "",
        summary="Take a lost or stopped workstation off the list.",
        explanation="Its runs stay in the history, and the orders that it left failed stay failed. If its worker is"
        " only cut off, it stops once it is back. A worker that starts with this name joins anew, and is not drained.",
        done="Forgot {}",
        examples=("orchmon forget etl-2",),
        dangerous=True,
    ),
    Action(
        name="end",
        target=Target.HOLD,
        operation="holds:end",
        check=lambda hold: "It has ended already." if hold.state == "ended" else "",
        idempotent=True,
        options=(REASON,),
        summary="End holds ahead of their time, or call off planned ones.",
        explanation="The jobs that wait for the hold start, unless another hold covers them too.",
        done="Ended {}",
        examples=('orchmon holds end 3 --reason "upgrade done"',),
    ),
)


def actions_on(target: Target) -> list[Action]:
    return [action for action in ACTIONS if action.target is target]


def find_action(target: Target, name: str) -> Action:
    for action in actions_on(target):
        if action.name == name:
            return action
    raise NotFound(f"There is no action '{name[:100]}' for a {target.value}.")


def names_that_fit(target: Target, row: Any) -> list[str]:
    """Returns the names of the actions that would be accepted for this order, run or other thing."""
    return [action.name for action in actions_on(target) if not action.objection(row)]


def offered_to(principal: Principal, target: Target, row: Any) -> list[Action]:
    """Returns the actions that would be accepted from this principal."""
    return [action for action in actions_on(target) if permits(principal, action, row) and not action.objection(row)]
