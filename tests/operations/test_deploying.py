"""Renaming, pruning and removing definitions."""

import pytest

from notifications import job_settings
from notifications.models import Notification
from notifications.queries.settings import job_mail
from orchestration import language
from orchestration.language import Mail
from orchestration.models import NextStart, Order, Rule, Run, Version, Workflow
from orchestration.operations import definitions, orders, rules, workflows
from orchestration.operations.deploying import LeftBehind, deploy
from orchestration.principal import Principal
from orchestration.refusals import WrongState

ADA = Principal("ada")
HOURLY = "schedule: {cron: '@hourly', timezone: UTC}"
RULE = "restart_rule: %s\nmatch: {workflow: old}\n"


def workflow(name, more="", job="a"):
    return f"workflow: {name}\njobs: {{{job}: 'true'}}\nsteps: [{job}]\n{more}\n"


def borrower(lender):
    return f"workflow: borrower\njobs: {{b: {{run: 'true', recovery: stop after {lender}/a}}}}\nsteps: [b]\n"


def read(*texts):
    return language.read("---\n".join(texts))


def in_force():
    return sorted(Workflow.objects.filter(retired=False).values_list("name", flat=True))


def test_a_rename_keeps_history_open_orders_settings_and_the_place_in_the_schedule(orchestrator, clock):
    orchestrator.apply(workflow("old", HOURLY))
    orchestrator.submit("old")
    orchestrator.work("before the rename")
    ids, due_at = orchestrator.submit("old", key="k"), NextStart.objects.get().due_at
    job_settings.set_mail("old", "a", mail := Mail(to="ops@example.com"), ADA)
    clock.advance(2 * 3600)

    renamed = workflow("new", f"renamed_from: old\n{HOURLY}")
    seen = [(each.version, each.renamed_from) for _ in range(2) for each in orchestrator.apply(renamed)]
    assert seen == [(2, "old"), (2, "")]
    assert list(Workflow.objects.values_list("name", "next_starts__due_at")) == [("new", due_at)]
    assert set(Version.objects.values_list("name", flat=True)) == {"new"}
    assert job_mail(ADA, "new", "a").own == mail
    assert orchestrator.submit("new", key="k") == ids == orchestrator.work("after the rename")
    assert list(Notification.objects.order_by("id").values_list("workflow", "failures")) == [("new", 1), ("new", 2)]


def test_renamed_from_does_not_take_a_later_workflow_with_the_old_name(orchestrator):
    for text in [workflow("old"), workflow("new", "renamed_from: old")] * 2:
        orchestrator.apply(text)
    assert in_force() == ["new", "old"]


def test_a_rename_still_works_after_the_new_name_was_applied_without_it(orchestrator):
    orchestrator.apply(workflow("old", HOURLY))
    orchestrator.apply(workflow("new", HOURLY))
    ids = orchestrator.submit("old") + orchestrator.submit("new")
    (applied,) = orchestrator.apply(workflow("new", f"renamed_from: old\n{HOURLY}"))
    assert applied.notes == ["What was stored as new is removed, and keeps its history as new-replaced."]
    assert [Order.objects.get(id=each).workflow.name for each in ids] == ["new", "new-replaced"]
    assert (in_force(), NextStart.objects.count()) == (["new"], 1)


def test_a_rename_names_the_rules_and_channels_that_it_leaves_behind(orchestrator):
    channels = "notifications: general\nchannels: [{log_file: /tmp/a, workflow: 'o*'}, {log_file: /tmp/b}]\n"
    definitions.apply(read(workflow("old"), RULE % "r", channels), ADA)
    (applied,) = orchestrator.apply(workflow("new", "renamed_from: old"))
    assert [note.partition(":")[0] for note in applied.notes] == [
        "Edit the restart rule r",
        "Edit the log_file channel for o*",
    ]


def test_a_pause_outlasts_an_edit_and_a_rename_but_not_a_removal(orchestrator):
    orchestrator.apply(RULE % "r")
    rules.pause("r", ADA)
    orchestrator.apply(RULE % "s" + "renamed_from: r")
    assert Rule.objects.values_list("name", "paused").get() == ("s", True)
    definitions.remove("s", ADA)
    orchestrator.apply(RULE % "s")
    assert Rule.objects.values_list("paused", "retired").get() == (False, False)


@pytest.mark.parametrize(
    "change",
    [
        lambda: definitions.remove("lender", ADA),
        lambda: deploy(read(workflow("other")), ADA, prune=["l*"]),
        lambda: deploy(read(workflow("new", "renamed_from: lender")), ADA),
        lambda: definitions.apply(read(workflow("lender", job="c")), ADA),
    ],
    ids=["remove", "prune", "rename", "drop the job"],
)
def test_nothing_breaks_a_workflow_that_borrows_its_recovery_job(orchestrator, change):
    definitions.apply(read(workflow("lender"), borrower("lender")), ADA)
    with pytest.raises(WrongState, match="the job b of borrower has the recovery job lender/a"):
        change()
    assert (in_force(), Version.objects.count()) == (["borrower", "lender"], 2)


@pytest.mark.parametrize("more", ["", "renamed_from: lender"])
def test_an_open_order_still_borrows_from_a_workflow_that_is_removed_or_renamed(orchestrator, more):
    definitions.apply(read(workflow("lender"), borrower("lender")), ADA)
    lent = Workflow.objects.get(name="lender").version_id
    orchestrator.submit("borrower")
    deploy(read(workflow("new", more), borrower("new")), ADA, prune=["*"])
    orchestrator.work("failed")
    assert (in_force(), Run.objects.get(recovery=True).version_id) == (["borrower", "new"], lent)


def test_a_disabled_workflow_is_not_removed_while_it_holds_orders(orchestrator):
    orchestrator.apply(workflow("w"))
    ids = orchestrator.submit("w", 2)
    workflows.disable("w", ADA)
    with pytest.raises(WrongState, match="holds 2 orders"):
        definitions.remove("w", ADA)
    orders.cancel(ids, ADA)
    definitions.remove("w", ADA)
    assert in_force() == []


def test_prune_removes_what_matches_and_is_not_given(orchestrator):
    definitions.apply(read(workflow("pay/a"), workflow("pay/b"), workflow("payroll"), RULE % "pay/r"), ADA)
    for dry_run, left in [(True, ["pay/a", "pay/b", "payroll"]), (False, ["pay/a", "payroll"])]:
        deployed = deploy(read(workflow("pay/a")), ADA, prune=["pay/*"], dry_run=dry_run)
        assert (deployed.removed, in_force()) == ([("restart_rule", "pay/r"), ("workflow", "pay/b")], left)


def test_what_a_file_no_longer_holds_is_named_unless_it_moved(orchestrator):
    def left_behind(folders=(), **files):
        origins = {("workflow", name): file for name, file in files.items()}
        return deploy(read(*map(workflow, files)), ADA, files=origins, folders=folders).left_behind

    assert left_behind(typo="/f/1", moves="/f/1", other="/f/2") == []
    assert left_behind(right="/f/1", moves="/f/3") == [LeftBehind("workflow", "typo", "/f/1")]
    assert [each.name for each in left_behind(["/f"], right="/f/1", moves="/f/3")] == ["other", "typo"]
