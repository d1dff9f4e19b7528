"""Applies a set of files as a whole: what they hold is stored, and what they have dropped is pruned or named."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction

from orchestration import hooks
from orchestration.db.transactions import transactional
from orchestration.language import Document
from orchestration.models import TABLES, Rule, Workflow
from orchestration.principal import Principal
from orchestration.queries.filters import matches

from . import definitions, references, team_limits
from .definitions import Applied, Key


@dataclass(frozen=True)
class LeftBehind:
    """It is still in force, though the file that it came from no longer holds it."""

    kind: str
    name: str
    file: str


@dataclass(frozen=True)
class Deployed:
    applied: list[Applied]
    removed: list[Key]
    left_behind: list[LeftBehind]


@transactional
def deploy(
    documents: Sequence[Document],
    principal: Principal,
    *,
    prune: Collection[str] = (),
    files: Mapping[Key, str] | None = None,
    folders: Collection[str] = (),
    dry_run: bool = False,
    base_versions: Mapping[Key, int] | None = None,
) -> Deployed:
    """Stores the documents, and removes the named definitions that match `prune` and are not among them.

    `files` says which file each document was read from, and `folders` which folders were read whole.
    """
    definitions.lock(principal)
    applied = definitions.apply(documents, principal, base_versions=base_versions, check_references=False)
    given, in_force = {(each.kind, each.name) for each in documents}, _files_of_those_in_force(principal)
    others = sorted(in_force.keys() - given)
    removed = [(kind, name) for kind, name in others if matches(name, prune)]
    for kind, name in removed:
        definitions.retire(kind, name, principal)
    for each_kind in TABLES:
        at_risk = definitions.names_at_risk(applied) if each_kind == "workflow" else set()
        references.refuse_broken(at_risk | {name for kind, name in removed if kind == each_kind}, principal, each_kind)
    team_limits.refuse_breaches(documents, principal, any(kind == "team" for kind, _ in removed))

    files = files or {}
    _remember_files({key: file for key, file in files.items() if in_force.get(key, file) != file})
    read, prefixes = set(files.values()), tuple(f"{folder.rstrip('/')}/" for folder in folders)
    left_behind = [
        LeftBehind(*key, file)
        for key in others
        if not matches(key[1], prune) and ((file := in_force[key]) in read or file.startswith(prefixes))
    ]
    transaction.set_rollback(dry_run)
    return Deployed(applied, removed, left_behind)


def overrides(documents: Sequence[Document]) -> list[str]:
    """Describes what people have set for these definitions that no file shows."""
    workflows = {each.name for each in documents if each.kind == "workflow"}
    rules = {each.name for each in documents if each.kind == "restart_rule"}
    disabled = Workflow.objects.filter(enabled=False, retired=False).values_list("name", "disabled_because")
    paused = Rule.objects.filter(paused=True, retired=False).values_list("name", flat=True)
    found = [f"workflow {name}: disabled ({because})" for name, because in disabled if name in workflows]
    found += [f"restart_rule {name}: paused" for name in paused if name in rules]
    return sorted(found + [line for describe in hooks.describe_overrides for line in describe(workflows)])


def _files_of_those_in_force(principal: Principal) -> dict[Key, str]:
    """Leaves out what the principal may not remove, so that an author prunes only within their teams."""
    return {
        (kind, name): file
        for kind, table in TABLES.items()
        for name, file, team in table.objects.filter(retired=False).values_list("name", "file", "version__team")
        if principal.may_author(kind, name, team)
    }


def _remember_files(files: Mapping[Key, str]) -> None:
    names = defaultdict(list)
    for (kind, name), file in files.items():
        names[kind, file].append(name)
    for (kind, file), in_file in names.items():
        TABLES[kind].objects.filter(name__in=in_file).update(file=file)
