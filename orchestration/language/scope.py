"""What the parts of a document may refer to.

A scope is the context of validation while a file is read, so that a wrong reference is reported together with the
file's other faults. Stored definitions are restored without one.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from .faults import Unknown, quoted

BUILT_IN = ("try_count", "max_tries", "js7TryCount", "js7MaxTries", "return_code", "order_date")


@dataclass
class Scope:
    workflow: object = None
    has_calendar: bool = False
    jobs: Collection[str] = ()
    variables: Collection[str] = ()
    required: Collection[str] = ()
    loop_names: set[str] = field(default_factory=set)  # Any job may use the name of any for_each.
    enclosing_loops: list[str] = field(default_factory=list)
    stream: Collection[str] = ()
    steps: int = 0
    level: int = 0
    uses: Counter[str] = field(default_factory=Counter)
    labels: set[str] = field(default_factory=set)
    labelled_as_their_job: set[str] = field(default_factory=set)
    labels_taken_by_jobs: Collection[str] = ()

    def check_job(self, name: str) -> None:
        if name not in self.jobs:
            raise Unknown("job", name, self.jobs, advice="define it under jobs")

    def check_variables(self, names: Iterable[str], *others: Collection[str], advice: str = "") -> None:
        known = (self.variables, *others)
        for name in names:
            if not any(name in each for each in known):
                raise Unknown("variable", name, *known, advice=f"declare it under variables{advice}")

    def add_label(self, label: str) -> None:
        if label in self.labels:
            raise ValueError(f"the label {quoted(label)} is used twice")
        if label in self.labels_taken_by_jobs:
            raise ValueError(f"the label {quoted(label)} is taken: a job that is used once has its name as its label")
        self.labels.add(label)

    def clashing_labels(self) -> set[str]:
        """Returns the labels that are also the automatic label of a job. Call it after all steps are validated."""
        return {label for label in self.labels - self.labelled_as_their_job if self.uses[label] == 1}
