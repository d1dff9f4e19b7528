from django.urls import path

from orchestration.operations.actions import ACTIONS

from ..action_addresses import path_of
from . import views

# Each action has a route of its own, so an unknown one is a 404.
urlpatterns = [path(path_of(action).removeprefix("/"), views.dialog, {"action": action}) for action in ACTIONS]
