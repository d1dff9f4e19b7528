"""What the entries of an export say about each other."""

import re
from collections import Counter, defaultdict

from importers.conversion import Conversion, Draft
from importers.sources import Place

from .inventory import Entry, Inventory, name_in
from .nodes import Node


class Links:
    """It also adds a draft for each workflow and lock, so that all their names are known from the start."""

    def __init__(self, inventory: Inventory, conversion: Conversion) -> None:
        self.inventory, self._conversion = inventory, conversion
        self.drafts = {
            entry.name: conversion.add("workflow", entry.path, entry.root.place, entry.source.text)
            for entry in inventory.all("workflow")
        }
        self.schedules = self._by_workflow("schedule")
        self.file_order_sources = self._by_workflow("fileordersource")
        self.added_with: dict[str, list[str]] = {}  # An AddOrder gives a workflow these variables.
        self.with_many_orders: set[Draft] = set()  # These can have several orders a day without a person's doing.
        self._times_expected: Counter[str] = Counter()
        self._resources: dict[str, Draft] = {}
        self._missing_locks: set[str] = set()
        for entry in inventory.all("lock"):
            with conversion.reading():
                self._add_lock(entry)
        for entry in inventory.all("workflow"):
            for node in entry.root.walk():
                self._note_instruction(node)

    def workflow_name(self, reference: str) -> str | None:
        return draft.name if (draft := self.drafts.get(name_in(reference))) else None

    def event_name(self, reference: str) -> str:
        board = self.inventory.find("noticeboard", reference)
        return self._conversion.name_for("workflow", board.path if board else reference).replace("$", "_")

    def times_expected(self, board: str) -> int:
        return self._times_expected[name_in(board)]

    def has_many_orders(self, draft: Draft) -> bool:
        return draft in self.with_many_orders

    def resource_for(self, lock: str, count: int | None, place: Place) -> str:
        """A lock that is not in the input gets the least capacity that its users need."""
        if (name := name_in(lock)) not in self._resources:
            self._missing_locks.add(name)
            self._resources[name] = self._conversion.add("resource", lock, place)
            self._resources[name].note(place, f"The lock {name} is not in the input. Check its resource's capacity.")
        resource = self._resources[name]
        if name in self._missing_locks and count and count > resource.body.get("capacity", 1):
            resource.body["capacity"] = count
        return resource.name

    def _add_lock(self, entry: Entry) -> None:
        limit, title = entry.root.number("limit"), entry.root.text("title")
        resource = self._resources[entry.name] = self._conversion.add(
            "resource", entry.path, entry.root.place, entry.source.text
        )
        resource.body = {"description": title, "capacity": None if limit == 1 else limit}
        for place, key in entry.root.leftovers():
            resource.note(place, f"The importer does not know the key {key}.")

    def _by_workflow(self, kind: str) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in self.inventory.all(kind):
            with self._conversion.reading():
                single, several = (
                    entry.root.text("workflowName", "workflowPath"),
                    entry.root.list_of(str, "workflowNames"),
                )
                for name in dict.fromkeys(map(name_in, several or [single])):
                    if name in self.drafts:
                        found[name].append(entry)
                    else:
                        self._conversion.unread(
                            entry.root.place, f"The workflow {name} that it starts is not in the input."
                        )
        return found

    def _note_instruction(self, node: Node) -> None:
        """Looks without asking. A value of the wrong type is reported when its workflow is read."""
        kind, data = node.data.get("TYPE"), node.data
        if kind == "AddOrder":
            name, arguments = name_in(str(data.get("workflowName") or data.get("workflowPath"))), data.get("arguments")
            self.added_with.setdefault(name, []).extend(arguments.data if isinstance(arguments, Node) else ())
        elif kind in ("ExpectNotice", "ExpectNotices", "ConsumeNotices"):
            written = " ".join(str(value) for key, value in data.items() if "board" in key.lower())
            self._times_expected.update(map(name_in, re.findall(r"""[^\s'"&|()]+""", written)))
