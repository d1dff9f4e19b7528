"""Where each action's dialog lives."""

from urllib.parse import urlencode

from orchestration.operations.actions import Action, Target

# A dialog's address is /PREFIX/ACTION/. A workflow may have any name, so its actions cannot be under /workflows/.
PREFIXES = {
    Target.ORDER: "orders",
    Target.FAILED_ORDER: "errors",
    Target.RUN: "runs",
    Target.WORKFLOW: "definitions",
    Target.RULE: "errors/rules",
    Target.WORKSTATION: "workstations",
    Target.DEFINITION: "definitions",
    Target.HOLD: "holds",
}


def path_of(action: Action) -> str:
    return f"/{PREFIXES[action.target]}/{action.name}/"


def key_parameter(target: Target) -> str:
    return "id" if target.has_ids else "name"


def url_of(action: Action, key: object, **query: object) -> str:
    return f"{path_of(action)}?{urlencode({key_parameter(action.target): key} | query)}"
