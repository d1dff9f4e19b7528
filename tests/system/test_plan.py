"""The forecast in a running installation."""

import json

import psutil

from orchestration.operations.forecasts import MANY_WORKFLOWS
from tests.support.waiting import until


def warnings_of(system, order):
    return [each["text"] for each in system.items(f"/notifications?order={order}") if "at risk" in each["title"]]


def test_workers_learn_and_warn_and_hand_a_large_forecast_to_a_process_that_ends_with_them(new_system):
    system = new_system()
    job = {"run": "true", "usually": "3h"}
    system.apply(
        {"workflow": "quick", "jobs": {"a": job}, "steps": ["a"], "schedule": {"cron": "0 1 5 3 *", "timezone": "UTC"}}
    )
    late = {"workflow": "late", "workstation": "away", "jobs": {"a": job}, "steps": ["a"], "deadline": "2h"}
    system.apply(late)
    system.api("/orders", {"workflow": "quick"})
    first = system.api("/orders", {"workflow": "late"})["id"]
    until(lambda: warnings_of(system, first), "the first warning")
    until(lambda: system.items("/plan?date=2031-03-05")[0]["expected_end"] < "2031-03-05T01:01", "the usual time")

    others = ({"workflow": f"w{number}", "steps": [{"finish": "successful"}]} for number in range(MANY_WORKFLOWS))
    system.apply("\n---\n".join(map(json.dumps, others)))

    def forecasters():
        return [each for each in psutil.Process(system.up.pid).children(True) if "forecaster" in str(each.cmdline())]

    (forecaster,) = until(forecasters, "the forecaster's process")
    second = system.api("/orders", {"workflow": "late"})["id"]
    until(lambda: warnings_of(system, second), "the second warning")
    assert len(warnings_of(system, first)) == 1
    system.end(system.up)
    until(lambda: not forecaster.is_running() or forecaster.status() == psutil.STATUS_ZOMBIE, "the process's end")
