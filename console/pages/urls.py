from django.urls import path

from . import context

urlpatterns = [
    path("pulse/", context.pulse, name="pulse"),
]
