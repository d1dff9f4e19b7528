from .common import command, json_option, local_principal, with_database
from .output import show_list


@command()
@json_option
@with_database
def workstations(as_json: bool) -> None:
    """List workstations, their pools and their load.

    $ orchmon workstations --json
    """
    from console.schemas import WorkstationRecord
    from orchestration.queries.workstations import list_workstations

    found = map(WorkstationRecord.from_orm, list_workstations(local_principal()))
    columns = "name", "state", "draining", "running", "slots", "pools", "host", "seen_at"
    show_list(found, columns, as_json, "No workstations. Start one with 'orchmon worker --name NAME'.")
