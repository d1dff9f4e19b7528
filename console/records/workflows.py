from orchestration.principal import SYSTEM
from orchestration.queries.filters import selected_workflows


def ids_named(pattern: str) -> list[int]:
    return list(selected_workflows(SYSTEM, [pattern]) or ())
