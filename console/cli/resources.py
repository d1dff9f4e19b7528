from .common import command, json_option, local_principal, with_database
from .output import show_list


@command()
@json_option
@with_database
def resources(as_json: bool) -> None:
    """List resources, who holds their units, and how many wait.

    $ orchmon resources --json
    """
    from console.schemas import ResourceRecord
    from orchestration.queries.resources import list_resources

    found = map(ResourceRecord.from_orm, list_resources(local_principal()))
    columns = "name", "capacity", "in_use", "waiting", "closed_until", "holders"
    show_list(found, columns, as_json, "No resources. Apply a document that begins with 'resource: NAME'.")
