"""Turns JS7's instructions into steps."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from importers.conversion import Conversion, Draft
from importers.names import UniqueNames, plain_name
from orchestration.language import show_duration

from . import notices
from .expressions import Untranslatable, parse, parse_value
from .jobs import Jobs
from .links import Links
from .nodes import Node
from .predicates import condition_of
from .values import Scope, Value
from .variables import Variables, our_name

Step = dict[str, Any]
_DAY_NAMES = ("1", "2", "3", "4", "5", "6", "7")  # This is how %u writes Monday to Sunday.
_PLACEHOLDER = "This step is not imported. See the TODO in the workflow's definition."


@dataclass(frozen=True)
class Around:
    """The blocks that an instruction stands in."""

    innermost_try: str = ""  # It is "try", "retry", or "" outside any.
    is_in_catch: bool = False
    stops_on_failure: bool = False
    branch: tuple[int, ...] = ()
    loop_values: Mapping[str, Value] = field(default_factory=dict)


class Instructions:
    def __init__(self, draft: Draft, variables: Variables, jobs: Jobs, links: Links, conversion: Conversion) -> None:
        self._draft, self._variables, self._jobs, self._links, self._conversion = (
            draft,
            variables,
            jobs,
            links,
            conversion,
        )
        self._labelled: list[Step] = []
        self._branches = 0
        self._weekday_variable = ""
        self._return_code_differs = False  # This is so after a step that is a job only here, or that sets a code.
        self._translators: dict[str, Callable[[Node, Around], list[Step]]] = {
            "Execute.Named": self._execute,
            "Try": self._try,
            "Retry": self._retry,
            "If": self._if,
            "CaseWhen": self._if,
            "Fork": self._fork,
            "ForkList": self._fork_list,
            "Lock": self._lock,
            "Options": self._options,
            "Segment": self._segment,
            "Finish": self._finish,
            "Fail": self._fail,
            "Sleep": self._sleep,
            "Prompt": self._prompt,
            "AddOrder": self._add_order,
            "PostNotice": self._post,
            "PostNotices": self._post,
            "ExpectNotice": self._expect,
            "ExpectNotices": self._expect,
            "ConsumeNotices": self._expect,
            "ImplicitEnd": lambda node, around: [],
        }

    def steps_of(self, block: Node) -> list[Step]:
        """Returns a whole workflow's steps."""
        steps = self._block(block, Around())
        if self._weekday_variable:
            job = {"run": f'orchmon set {self._weekday_variable} "$DAY"', "env": {"DAY": "${order_date:%u}"}}
            steps.insert(0, {"job": self._jobs.add("find-weekday", job)})
        self._tidy_labels()
        return steps

    def _block(self, block: Node, around: Around) -> list[Step]:
        return [step for node in block.children("instructions") for step in self._instruction(node, around)]

    def _instruction(self, node: Node, around: Around) -> list[Step]:
        kind, label = node.text("TYPE"), node.text("label")
        node.pass_over("position", "positionString")
        placeholder: Step = {"fail": _PLACEHOLDER}
        with self._variables.translating(f"The instruction {kind}", node.place, at=placeholder):
            if kind not in self._translators:
                raise Untranslatable("it has no counterpart here")
            steps = self._translators[kind](node, around)
            if steps and kind != "Execute.Named" and label and "label" not in steps[0]:
                steps[0]["label"] = label
                self._labelled.append(steps[0])
            return steps
        # What stands inside it is kept below the placeholder, so that nobody has to type it again.
        blocks = [each for each in node.items().values() if isinstance(each, Node) and "instructions" in each.data]
        return [placeholder, *(step for block in blocks for step in self._block(block, around))]

    def _scope(self, node: Node, around: Around) -> Scope:
        return self._variables.scope(node.place, around.loop_values)

    def _execute(self, node: Node, around: Around) -> list[Step]:
        name, used = self._jobs.for_step(node, around.loop_values)
        step: Step = {"job": name, "label": node.text("label") or None}
        self._labelled.append(step)
        self._check_built_ins(str(self._jobs.definitions[name]["env"]), node, around, step)
        self._return_code_differs = False
        if not used:
            return [step]
        used.branches.add(around.branch)
        used.is_in_a_loop |= bool(around.loop_values)
        if not used.admission or not used.admission.skips_other_days or len(used.admission.weekdays) == len(_DAY_NAMES):
            return [step]
        if not self._weekday_variable:
            self._weekday_variable = "order_weekday"
            self._variables.add_undeclared([self._weekday_variable])
        return [
            {"if": f"int({self._weekday_variable}) in {[day + 1 for day in used.admission.weekdays]}", "then": [step]}
        ]

    def _check_built_ins(self, text: str, node: Node, around: Around, step: Step) -> None:
        if "return_code" in text and self._return_code_differs:
            self._draft.todo(node.place, "$returnCode may have another value here, after an AddOrder or a Fail.", step)
        if around.innermost_try == "try" and re.search("try_count|max_tries", text):
            self._draft.todo(node.place, "Only a retry counts tries here, and a plain try does not.", step)

    def _try(self, node: Node, around: Around) -> list[Step]:
        catch = node.child("catch")
        retries = any(each.data.get("TYPE") == "Retry" for each in catch.walk())
        only_retries = [each.text("TYPE") for each in catch.children("instructions")] in (
            ["Retry"],
            ["Retry", "ImplicitEnd"],
        )
        inside = replace(around, innermost_try="retry" if retries else "try", is_in_catch=False)
        steps = self._block(node.child("try"), inside)
        if not only_retries:
            steps = [{"try": steps, "catch": self._block(catch, replace(inside, is_in_catch=True))}] if steps else []
        tries, delays = node.number("maxTries"), node.list_of(int, "retryDelays")
        if not retries or not steps:
            return steps
        while len(delays) > 1 and delays[-1] == delays[-2]:
            delays.pop()  # The last delay repeats, there as here.
        step = {
            "retry": steps,
            "tries": tries or "unlimited",
            "delays": list(map(show_duration, delays)) if any(delays) else None,
        }
        if not only_retries:
            message = "This catch does more than retry. Here a failure inside it starts the block over too."
            self._draft.todo(catch.place, message, step)
        return [step]

    def _retry(self, node: Node, around: Around) -> list[Step]:
        if not around.is_in_catch:
            raise Untranslatable("it stands outside a catch")
        return [{"fail": "Try again"}]

    def _if(self, node: Node, around: Around) -> list[Step]:
        return self._cases(node.children("cases", "ifThens") or [node], node.child("else"), around)

    def _cases(self, cases: list[Node], otherwise: Node, around: Around) -> list[Step]:
        """Each further case stands in the `else` of the one before."""
        code_differs, steps = self._return_code_differs, []
        for case in cases:
            step: Step = {"if": "false"}
            written, self._return_code_differs = case.text("predicate"), code_differs
            with self._variables.translating("A predicate", case.place, written, step):
                step["if"] = condition_of(parse(written), self._scope(case, around))
            self._check_built_ins(step["if"], case, around, step)
            step["then"] = self._block(case.child("then"), around)
            steps.append(step)
        rest = self._block(otherwise, around)
        for step in reversed(steps):
            step |= {"else": rest} if step["then"] else {"if": f"not ({step['if']})", "then": rest}
            rest = [step] if step["then"] else []
        return rest

    def _fork(self, node: Node, around: Around) -> list[Step]:
        step: Step = {"fork": {}, "join_if_failed": node.flag("joinIfFailed") or None, "returns": []}
        names = UniqueNames()
        for branch in node.children("branches"):
            self._branches += 1
            block = branch.child("workflow")
            name = names.take(plain_name(branch.text("id")))
            step["fork"][name] = self._block(block, replace(around, branch=(*around.branch, self._branches)))
            self._add_returns(step, block)
        return [step] if any(step["fork"].values()) else []

    def _add_returns(self, step: Step, block: Node) -> None:
        for name, written in block.child("result").items().items():
            with self._variables.translating(f"The result {name}", block.place, written, step):
                expression = parse_value(written)
                if (expression.kind, expression.word) != ("variable", name) or "for_each" in step:
                    raise Untranslatable("a branch of a fork can only return a variable under its own name")
                self._variables.add_undeclared([name])
                step["returns"].append(our_name(name))

    def _fork_list(self, node: Node, around: Around) -> list[Step]:
        if not (listed := self._variables.lists.get(node.text("children").removeprefix("$"))):
            raise Untranslatable("it does not go through one of the workflow's lists")
        node.pass_over("childToId", "childToArguments", "agentName", "agentPath")  # Each job has its own agent.
        block, inside = (
            node.child("workflow"),
            replace(around, loop_values={**around.loop_values, **listed.values_in_a_child()}),
        )
        step: Step = {"for_each": listed.item, "in": listed.name, "steps": self._block(block, inside)}
        step["join_if_failed"] = node.flag("joinIfFailed") or None
        self._add_returns(step, block)
        return [step] if step["steps"] else []

    def _lock(self, node: Node, around: Around) -> list[Step]:
        needs: dict[str, int | str] = {}
        for demand in node.children("demands") or [node]:
            count = demand.number("count")
            needs[self._links.resource_for(demand.text("lockName", "lockId", "lockPath"), count, demand.place)] = (
                count or "all"
            )
        steps = self._block(node.child("lockedWorkflow"), around)
        if not around.stops_on_failure and len(steps) > 1:
            message = "After a failure within a lock, a resume goes on at the failed step. JS7 began the block again."
            self._draft.note(node.place, message)
        return [{"needs": needs, "keep_on_failure": around.stops_on_failure or None, "steps": steps}] if steps else []

    def _options(self, node: Node, around: Around) -> list[Step]:
        stops = node.flag("stopOnFailure")
        steps = self._block(node.child("block"), replace(around, stops_on_failure=stops))
        if stops and around.innermost_try and steps:
            self._draft.todo(
                node.place, "With stopOnFailure, JS7 may stop where the try around this catches.", steps[0]
            )
        return steps

    def _segment(self, node: Node, around: Around) -> list[Step]:
        steps = self._block(node.child("block"), around)
        if steps and (label := node.text("label")):
            self._draft.comment(label, steps[0])
        return steps

    def _finish(self, node: Node, around: Around) -> list[Step]:
        outcome = node.child("outcome").items()
        has_failed = node.flag("unsuccessful") or outcome.get("TYPE") == "Failed"
        return [{"finish": "failed" if has_failed else "successful", "message": self._message(node, around) or None}]

    def _fail(self, node: Node, around: Around) -> list[Step]:
        step = {"fail": self._message(node, around) or "Failed"}
        given = node.child("outcome", "namedValues").items()
        self._return_code_differs |= bool(around.innermost_try)
        if around.innermost_try and (node.flag("uncatchable") or given.keys() - {"returnCode"}):
            self._draft.todo(node.place, "Here a fail can always be caught, and sets no variables.", step)
        elif given:
            self._draft.note(node.place, "A fail has no return code here.")
        node.pass_over("uncatchable")
        return [step]

    def _message(self, node: Node, around: Around) -> str:
        written = node.text("message")
        try:
            return self._scope(node, around).value_of(parse_value(written)).as_constant().strip()
        except Untranslatable:
            self._draft.note(node.place, "A message is plain text here, so its expression is shown as it is written.")
            return written

    def _sleep(self, node: Node, around: Around) -> list[Step]:
        seconds = self._scope(node, around).whole_number(parse_value(node.raw("duration") or 0))
        return [{"wait": {"time": show_duration(seconds)}}] if seconds > 0 else []

    def _prompt(self, node: Node, around: Around) -> list[Step]:
        question = self._scope(node, around).value_of(parse_value(node.text("question"))).as_template()
        # In JS7, whoever added an order may also confirm its prompt.
        return [{"approve": question.strip() or "Go on?", "self_approval": True}]

    def _add_order(self, node: Node, around: Around) -> list[Step]:
        reference, scope = node.text("workflowName", "workflowPath"), self._scope(node, around)
        node.pass_over("remainWhenTerminated", "deleteWhenTerminated", "orderId", "orderName", "tags")
        if not (target := self._links.workflow_name(reference)):
            raise Untranslatable(f"the workflow {reference} is not in the input")
        words, env = ["orchmon submit"], dict[str, Any]()
        if position := node.raw("startPosition"):
            if not isinstance(position, str):
                raise Untranslatable("it starts the order at a position, and not at a label")
            words.append(shlex.quote(f"--at={plain_name(position)}"))
        words += ["--"] * target.startswith("-") + [shlex.quote(target)]
        for name, written in node.child("arguments").items().items():
            value = self._variables.named_value(name, written, scope, node.place)
            if any(piece.secret for piece in value.pieces):
                raise Untranslatable(f"it hands on the password {name}; give that to the other workflow's jobs")
            env |= value.as_env(f"ARG_{our_name(name)}")
            words.append(f'{our_name(name)}="$ARG_{our_name(name)}"')
        self._return_code_differs = True
        self._draft.note(node.place, "An added order has the date of the order that adds it. In JS7 it had today's.")
        return [{"job": self._jobs.add(f"add-{reference.rpartition('/')[2]}", {"run": " ".join(words), "env": env})}]

    def _post(self, node: Node, around: Around) -> list[Step]:
        return notices.post(node, self._links, self._draft)

    def _expect(self, node: Node, around: Around) -> list[Step]:
        return [*notices.expect(node, self._links, self._draft), *self._block(node.child("subworkflow"), around)]

    def _tidy_labels(self) -> None:
        """A job that one step runs is labelled with its own name, and no other step can have that label."""
        uses, labels = Counter(step["job"] for step in self._labelled if "job" in step), UniqueNames()
        for name in self._jobs.definitions:
            if uses[name] <= 1:
                labels.take(name)
        for step in self._labelled:
            if step["label"]:
                is_its_own_name = step["label"] == step.get("job") and uses[step["job"]] == 1
                step["label"] = None if is_its_own_name else labels.take(plain_name(step["label"]))
