"""What a reader fills in: a draft of each definition, and remarks on all that is not carried over exactly."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, TypeVar

from .names import LONGEST_NAME, UniqueNames, path_name
from .passwords import Secrets
from .sources import Place, Source, Unreadable, decode
from .yaml_text import Comment

T = TypeVar("T")
Kind = Literal["workflow", "calendar", "resource"]
Progress = Callable[[str, int, int], None]  # It is told what goes on, how much of that is done, and the total.
LONGEST_NAMES: dict[Kind, int] = {"workflow": 200, "calendar": LONGEST_NAME, "resource": LONGEST_NAME}


class Level(StrEnum):
    UNREAD = "unread"  # This part of the source gave no definition.
    TODO = "todo"  # It could change what runs or when, so the workflow is disabled.
    NOTE = "note"  # It differs, but the same things run at the same times.


@dataclass(frozen=True)
class Remark:
    level: Level
    place: Place
    message: str


@dataclass(eq=False)
class Draft:
    """One definition. `body` has the keys of the language as plain dicts and lists, without the key for its name.

    Keys whose value is None, [] or {} are left out, except for a stream's jobs. A job with nothing but `run`, and a
    step with nothing but `job`, are written in their short forms.
    """

    kind: Kind
    name: str
    place: Place
    excerpt: str = ""  # This is the part of the source that it comes from. The console shows it beside the result.
    body: dict[str, Any] = field(default_factory=dict)
    comments: list[Comment] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)

    def comment(self, text: str, at: object = None, key: str | None = None) -> None:
        """Writes a comment above `at`, which is a dict or list within `body`, or above that dict's `key`.

        Without `at`, or if that is not written, the comment goes to the top of the file.
        """
        self.comments.append(Comment(text, at, key))

    def note(self, place: Place, message: str) -> None:
        """Reports a difference that changes neither what runs nor when."""
        self.remarks.append(Remark(Level.NOTE, place, message))

    def todo(self, place: Place, message: str, at: object = None, key: str | None = None) -> None:
        """Reports a difference that could change what runs or when. It disables the workflow, and leaves a comment.

        On a calendar, it disables the workflows that name the calendar.
        """
        self.remarks.append(Remark(Level.TODO, place, message))
        self.comment(f"TODO: {message} ({place})", at, key)

    @property
    def has_todo(self) -> bool:
        return any(remark.level is Level.TODO for remark in self.remarks)


class Conversion:
    """One import. `folder` is put in front of the names of its definitions."""

    def __init__(self, folder: str = "", progress: Progress | None = None) -> None:
        self.folder = folder
        self.drafts: list[Draft] = []
        self.remarks: list[Remark] = []  # These belong to no draft.
        self.requirements: dict[tuple[str, str], Place] = {}
        self.secrets = Secrets()
        self._progress = progress
        self._names = {kind: UniqueNames(longest) for kind, longest in LONGEST_NAMES.items()}

    def name_for(self, kind: Kind, source_name: str) -> str:
        """Returns the name that a definition of the source gets here, unless an earlier one has taken it."""
        return path_name(f"{self.folder}/{source_name}", LONGEST_NAMES[kind])

    def add(self, kind: Kind, source_name: str, place: Place, excerpt: str = "", is_our_name: bool = False) -> Draft:
        """Refer to the new definition by the draft's `name`. A change to it is reported, unless we made it up."""
        draft = Draft(kind, self._names[kind].take(self.name_for(kind, source_name)), place, excerpt)
        if not is_our_name and not f"/{draft.name}".endswith(f"/{source_name.strip('/')}"):
            draft.note(place, f"The name {source_name} is taken or not allowed, so the {kind} is called {draft.name}.")
        self.drafts.append(draft)
        return draft

    def note(self, place: Place, message: str) -> None:
        """Reports a harmless difference that belongs to no one definition."""
        self.remarks.append(Remark(Level.NOTE, place, message))

    def unread(self, place: Place, message: str) -> None:
        """Reports a part of the source that gives no definition. The exit code is then 1."""
        self.remarks.append(Remark(Level.UNREAD, place, message))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Reports an `Unreadable` that is raised inside, so that the import goes on with the next part."""
        try:
            yield
        except Unreadable as error:
            self.unread(error.place, error.message)

    def decoded(self, files: Iterable[tuple[str, bytes]], encoding: str = "UTF-8") -> list[Source]:
        """Takes each file's name and content. Those that are not text are reported."""
        sources = []
        for name, data in files:
            with self.reading():
                sources.append(decode(name, data, encoding))
        return sources

    def requires(self, what: Literal["workstation", "user"], name: str, place: Place) -> None:
        """Lists something that must exist before the workflows can run. The report names the first place."""
        self.requirements.setdefault((what, name), place)

    def track(self, what: str, items: Sequence[T]) -> Iterator[T]:
        """Yields the items, and moves the progress bar."""
        for done, item in enumerate(items):
            if self._progress:
                self._progress(what, done, len(items))
            yield item
