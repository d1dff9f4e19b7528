from . import api
from .common import command, json_option
from .output import show_list


@command()
@json_option
def resources(as_json: bool) -> None:
    """List resources, who holds their units, and how many wait.

    $ orchmon resources --json
    """
    found = api.items("/resources")
    rows = (each | {"holders": [holder["order"] for holder in each["holders"]]} for each in found)
    columns = "name", "capacity", "in_use", "waiting", "closed_until", "holders"
    none = "No resources. Apply a document that begins with 'resource: NAME'."
    show_list(found if as_json else rows, columns, as_json, none)
