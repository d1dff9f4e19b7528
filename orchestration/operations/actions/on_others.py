"""The actions on workflows, definitions, rules, workstations and holds."""

from orchestration.language import KINDS
from orchestration.principal import Role

from .declaration import REASON, Action, Option, OptionType, Target

ON_OTHERS = (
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
