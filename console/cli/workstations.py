from .common import command, json_option, with_database
from .output import show_list


@command()
@json_option
@with_database
def workstations(as_json: bool) -> None:
    """List workstations, their pools and their load.

    $ orchmon workstations --json
    """
    from console.records.workstations import listing

    columns = "name", "state", "draining", "running", "slots", "pools", "host", "seen_at"
    show_list(listing(), columns, as_json, "No workstations. Start one with 'orchmon worker --name NAME'.")
