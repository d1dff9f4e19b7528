from . import api
from .common import command, json_option
from .output import show_list


@command()
@json_option
def workstations(as_json: bool) -> None:
    """List workstations, their pools and their load.

    $ orchmon workstations --json
    """
    found = api.items("/workstations")
    columns = "name", "state", "draining", "running", "slots", "pools", "host", "seen_at"
    show_list(found, columns, as_json, "No workstations. Start one with 'orchmon worker --name NAME'.")
