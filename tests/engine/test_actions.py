"""Every action against every state."""

import pytest

from orchestration.engine import events
from orchestration.engine.states import LEGAL, OrderState, RunState
from orchestration.engine.waits import WaitKind
from orchestration.refusals import WrongState

from .scenario import HANGS, Scenario, job

NO = "refused"
ACTIONS = ("suspend", "resume", "cancel", "confirm", "rerun", "resubmit")
ORDERS = {
    "pending": ("suspended", NO, "cancelled", NO, NO, NO),
    "running": ("suspended", NO, "cancelled", NO, NO, NO),
    "waiting": ("suspended", NO, "cancelled", "finished", "finished", NO),
    "failed": ("suspended", "finished", "cancelled", "finished", "finished", NO),
    "suspended": (NO, "finished", "cancelled", "suspended", "suspended", NO),
    "finished": (NO, NO, NO, NO, NO, "offered"),
    "cancelled": (NO, NO, NO, NO, NO, "offered"),
}
RUNS = {"abend": True, "fail": True, "lost": True} | dict.fromkeys(("ready", "running", "succ", "suppr", "cancelled"))


def order_that_is(state):
    results = {"running": [HANGS], "finished": [0]}.get(state, [1, 0])
    scenario = Scenario(
        ["A"], submit=False, A=job(*results, recovery="rerun repeatevery 0005" if state == "waiting" else "stop")
    )
    scenario.submit(wait=60 * (state == "pending"))
    scenario.play()
    if action := {"suspended": scenario.suspend, "cancelled": scenario.cancel}.get(state):
        action(1)
    assert scenario.orders[1].state.shown == state
    return scenario


def test_nothing_is_left_out():
    assert (set(ORDERS), set(RUNS)) == (set(OrderState), set(RunState))
    assert set(ACTIONS) == {*LEGAL, "confirm", "rerun"}


@pytest.mark.parametrize("state", ORDERS)
@pytest.mark.parametrize("action", ACTIONS)
def test_an_action_on_an_order(action, state):
    expected, scenario = ORDERS[state][ACTIONS.index(action)], order_that_is(state)
    if action in LEGAL:
        assert (state in LEGAL[action]) == (expected != NO)
    event = {
        "suspend": events.Suspend(kill=True),
        "resume": events.Resume(),
        "cancel": events.Cancel(),
        "confirm": events.Confirm("A", 1),
        "rerun": events.Rerun("A", 1),
    }.get(action)
    if event and expected == NO:
        with pytest.raises(WrongState):
            scenario.apply(scenario.orders[1], event)
    elif event:
        scenario.apply(scenario.orders[1], event)
        scenario.play()
        assert scenario.orders[1].state.shown == expected


@pytest.mark.parametrize("state", RUNS)
@pytest.mark.parametrize("action", ["confirm", "rerun"])
def test_an_action_on_a_run(action, state):
    stream = {"A": {}, "B": [{"job": "A", "if": "abend" if state == "suppr" else "succ"}], "C": {}}
    scenario = Scenario([{"stream": stream}], A=job(HANGS), C=job(HANGS))
    scenario.end(1, "succ", 0)
    run = scenario.last("B")
    if state not in ("ready", "suppr"):
        scenario.claim()
    if state == "cancelled":
        scenario.suspend(1, kill=True)
    if state not in ("ready", "suppr", "running"):
        scenario.end(run, state)
    assert scenario.runs[run].state == state
    if RUNS[state]:
        getattr(scenario, action)(run)
        assert scenario.runs[scenario.last("B")].state == ("succ" if action == "confirm" else "ready")
    else:
        with pytest.raises(WrongState):
            getattr(scenario, action)(run)


@pytest.mark.parametrize("state", ["finished", "cancelled"])
@pytest.mark.parametrize("event", [*map(events.WaitOver, WaitKind), events.WorkflowDisabled(), events.Defer()])
def test_a_late_event_leaves_a_final_order_alone(state, event):
    scenario = order_that_is(state)
    before = scenario.orders[1].picture(), len(scenario.effects)
    scenario.apply(scenario.orders[1], event)
    assert (scenario.orders[1].picture(), len(scenario.effects)) == before
