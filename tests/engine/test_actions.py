"""Every action against every state."""

import pytest

from orchestration.engine import events
from orchestration.engine.apply import HANDLERS
from orchestration.engine.states import LEGAL, OrderState, RunState, actions_in
from orchestration.refusals import WrongState

from .scene import HANGS, Scene, job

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
    scene = Scene(
        ["A"], submit=False, A=job(*results, recovery="rerun repeatevery 0005" if state == "waiting" else "stop")
    )
    scene.submit(wait=60 * (state == "pending"))
    scene.play()
    if action := {"suspended": scene.suspend, "cancelled": scene.cancel}.get(state):
        action(1)
    assert scene.orders[1].state.shown == state
    return scene


def test_nothing_is_left_out():
    assert (set(ORDERS), set(RUNS)) == (set(OrderState), set(RunState))
    assert set(ACTIONS) == {*LEGAL, "confirm", "rerun"}
    assert set(HANDLERS) == set(events.Event.__subclasses__())


@pytest.mark.parametrize("state", ORDERS)
@pytest.mark.parametrize("action", ACTIONS)
def test_an_action_on_an_order(action, state):
    expected, scene = ORDERS[state][ACTIONS.index(action)], order_that_is(state)
    if action in LEGAL:
        assert (action in actions_in(state)) == (expected != NO)
    event = {
        "suspend": events.Suspend(kill=True),
        "resume": events.Resume(),
        "cancel": events.Cancel(),
        "confirm": events.Confirm("A", 1),
        "rerun": events.Rerun("A", 1),
    }.get(action)
    if event and expected == NO:
        with pytest.raises(WrongState):
            scene.apply(scene.orders[1], event)
    elif event:
        scene.apply(scene.orders[1], event)
        scene.play()
        assert scene.orders[1].state.shown == expected


@pytest.mark.parametrize("state", RUNS)
@pytest.mark.parametrize("action", ["confirm", "rerun"])
def test_an_action_on_a_run(action, state):
    stream = {"A": {}, "B": [{"job": "A", "if": "abend" if state == "suppr" else "succ"}], "C": {}}
    scene = Scene([{"stream": stream}], A=job(HANGS), C=job(HANGS))
    scene.end(1, "succ", 0)
    run = scene.last("B")
    if state not in ("ready", "suppr"):
        scene.claim()
    if state == "cancelled":
        scene.suspend(1, kill=True)
    if state not in ("ready", "suppr", "running"):
        scene.end(run, state)
    assert scene.runs[run].state == state
    if RUNS[state]:
        getattr(scene, action)(run)
        assert scene.runs[scene.last("B")].state == ("succ" if action == "confirm" else "ready")
    else:
        with pytest.raises(WrongState):
            getattr(scene, action)(run)


@pytest.mark.parametrize("state", ["finished", "cancelled"])
@pytest.mark.parametrize("event", [events.TimerDue("#retry"), events.TurnCame(), events.Hold(True), events.Defer()])
def test_a_late_event_leaves_a_final_order_alone(state, event):
    scene = order_that_is(state)
    before = scene.orders[1].picture(), len(scene.effects)
    scene.apply(scene.orders[1], event)
    assert (scene.orders[1].picture(), len(scene.effects)) == before
