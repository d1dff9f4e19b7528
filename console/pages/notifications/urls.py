from django.urls import path

from . import acknowledge, feed, general, job_mail

urlpatterns = [
    path("notifications/", feed.page, name="notifications"),
    path("notifications/series/<int:number>/", feed.repeats, name="notification-series"),
    path("notifications/acknowledge/", acknowledge.dialog, name="acknowledge"),
    path("notifications/deliveries/<int:number>/retry/", feed.try_again, name="retry-delivery"),
    path("notifications/deliveries/<int:number>/discard/", feed.discard, name="discard-delivery"),
    path("notifications/job-mail/", job_mail.panel, name="job-mail"),
    path("notifications/settings/", general.page, name="notification-settings"),
    path("notifications/settings/mail/", general.mail, name="general-mail"),
    path("notifications/settings/channels/", general.add_channel, name="add-channel"),
    path("notifications/settings/<int:version>/<int:position>/test/", general.test_channel, name="test-channel"),
    path("notifications/settings/<int:version>/<int:position>/remove/", general.remove_channel, name="remove-channel"),
]
