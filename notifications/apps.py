from django.apps import AppConfig

POLL_SECONDS = 0.5  # A worker looks for new notifications and due messages this often.


class NotificationsConfig(AppConfig):
    name = "notifications"

    def ready(self) -> None:
        # These modules import models, which cannot be done before the apps are ready.
        from orchestration import hooks

        from . import job_settings, purging, recording, renames
        from .settings import credentials

        hooks.notice_listeners.append(recording.Recorder)
        hooks.before_apply.append(credentials.store_apart)
        hooks.on_applied.append(job_settings.update_from_document)
        hooks.on_renamed.append(renames.follow)
        hooks.describe_overrides.append(job_settings.describe_overrides)
        hooks.on_purge.append(purging.purge_for_orders)
        hooks.on_stop.append(stop_sending)
        hooks.periodic_tasks.append(hooks.PeriodicTask(route_and_send, POLL_SECONDS, self.name))
        hooks.periodic_tasks.append(hooks.PeriodicTask(purging.purge_without_order, 3600, self.name))


def route_and_send() -> bool:
    """Does one round of each, so that a backlog in one never starves the other. Returns whether more is waiting."""
    from . import routing
    from .outbox import dispatch

    return routing.route() | dispatch.send_due()


def stop_sending() -> None:
    from .outbox import dispatch

    dispatch.stop()
