from django.apps import AppConfig

ROUND = 0.5  # seconds between a worker's looks at the outbox


class NotificationsConfig(AppConfig):
    name = "notifications"

    def ready(self) -> None:
        from orchestration import hooks

        from . import purging, recording
        from .settings import jobs

        hooks.on_notices.append(recording.record)
        hooks.on_applied.append(jobs.take_over)
        hooks.on_purge.append(purging.forget_orders)
        hooks.on_stop.append(wind_down)
        hooks.periodic_tasks.append(hooks.PeriodicTask(pass_on, ROUND, self.name))
        hooks.periodic_tasks.append(hooks.PeriodicTask(purging.forget_the_orderless, 3600, self.name))


def pass_on() -> bool:
    """One round of routing and sending, so that a backlog in one never starves the other. True if more is waiting."""
    from . import routing
    from .outbox import dispatch

    return routing.route() | dispatch.send_due()


def wind_down() -> None:
    from .outbox import dispatch

    dispatch.wind_down()
