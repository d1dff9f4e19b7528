"""The forecast in a running installation."""

import json

import psutil
import pytest

from orchestration.operations.forecasts import MANY_WORKFLOWS
from tests.conftest import needing
from tests.support.servers import Postgres
from tests.support.system import System
from tests.support.waiting import until

JOB = {"run": "true", "usually": "3h"}
LATE = {"workflow": "late", "workstation": "away", "jobs": {"a": JOB}, "steps": ["a"], "deadline": "2h"}


def warnings_of(system, order):
    return [each["text"] for each in system.items(f"/notifications?order={order}") if "at risk" in each["title"]]


def start_a_large_forecast(system):
    """Returns the process that makes it."""
    others = ({"workflow": f"w{number}", "steps": [{"finish": "successful"}]} for number in range(MANY_WORKFLOWS))
    system.apply("\n---\n".join(map(json.dumps, others)))

    def forecasters():
        return [each for each in psutil.Process(system.up.pid).children(True) if "forecaster" in str(each.cmdline())]

    (forecaster,) = until(forecasters, "the forecaster's process")
    return forecaster


def wait_for_the_end_of(process):
    until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE, "the process's end")


def test_workers_learn_and_warn_and_hand_a_large_forecast_to_a_process_that_ends_with_them(new_system):
    system = new_system()
    system.apply(
        {"workflow": "quick", "jobs": {"a": JOB}, "steps": ["a"], "schedule": {"cron": "0 1 5 3 *", "timezone": "UTC"}}
    )
    system.apply(LATE)
    system.api("/orders", {"workflow": "quick"})
    first = system.api("/orders", {"workflow": "late"})["id"]
    until(lambda: warnings_of(system, first), "the first warning")
    until(lambda: system.items("/plan?date=2031-03-05")[0]["expected_end"] < "2031-03-05T01:01", "the usual time")

    forecaster = start_a_large_forecast(system)
    second = system.api("/orders", {"workflow": "late"})["id"]
    until(lambda: warnings_of(system, second), "the second warning")
    assert len(warnings_of(system, first)) == 1
    system.end(system.up)
    wait_for_the_end_of(forecaster)


@pytest.mark.parametrize("has_started", [False, True])
def test_the_forecasts_process_ends_without_a_traceback_while_the_database_is_away(tmp_path, has_started):
    with needing(Postgres) as postgres, System(tmp_path, ORCHMON_DATABASE_URL=postgres.new_database()) as system:
        system.apply(LATE)
        system.api("/orders", {"workflow": "late"})
        forecaster = start_a_large_forecast(system)
        if has_started:
            until(lambda: forecaster.nice() > psutil.Process().nice(), "the lower priority")
        postgres.stop()
        forecaster.parent().kill()
        wait_for_the_end_of(forecaster)
        assert "Traceback" not in system.output
