from orchestration.models import Order
from orchestration.operations import schedules

EVERY_SECOND = "workflow: often\njobs: {a: 'true'}\nsteps: a\nschedule: {cron: '* * * * * *', timezone: UTC}"


def test_a_worker_that_was_busy_for_a_moment_misses_no_time(orchestrator, clock, notices):
    orchestrator.apply(EVERY_SECOND)
    clock.advance(3)
    schedules.fire_due()
    assert (Order.objects.count(), notices) == (3, [])
    clock.advance(30)
    schedules.fire_due()
    assert (Order.objects.count(), [notice.type for notice in notices]) == (4, ["error"])
