import pytest

from orchestration import language
from orchestration.language import Faults
from orchestration.models import NextStart, Rule, Version
from orchestration.operations import definitions
from orchestration.principal import SYSTEM, Principal
from orchestration.queries.definitions import newest_version
from orchestration.refusals import NotFound

ONE = "workflow: one\njobs: {a: {run: 'true'%s}}\nsteps: [a]\n"
BORROWER = "workflow: two\njobs:\n  b:\n    run: 'true'\n    recovery: stop after %s\nsteps: [b]\n"


def test_every_edit_makes_a_version_and_leaves_the_earlier_ones_as_they_were(orchestrator):
    texts = [ONE % "", "# a comment\n" + ONE % "", ONE % ", mail: {to: ops@example.com}", ONE % ", timeout: 5s"]
    seen = [(each.version, each.changed) for text in [*texts, texts[-1].strip()] for each in orchestrator.apply(text)]
    assert seen == [(1, True), (2, True), (3, True), (4, True), (4, False)]
    assert list(Version.objects.order_by("number").values_list("source", flat=True)) == texts


def test_a_comment_does_not_reset_a_rule(orchestrator):
    orchestrator.apply(rule := "restart_rule: r\nmatch: {job: a}\n")
    Rule.objects.update(failed_trials=3)
    for text, expected in [(rule + "# a comment", (2, 3)), (rule + "limit: 5", (3, 0))]:
        orchestrator.apply(text)
        assert Rule.objects.values_list("version__number", "failed_trials").get() == expected


def test_an_edit_is_refused_unless_it_began_from_the_version_in_force(orchestrator):
    def save(text, base):
        (document,) = language.read(text)
        return definitions.apply([document], Principal("ada"), base_versions={("workflow", "one"): base})[0].version

    assert [save(ONE % "", 0), save(ONE % "" + "# hers", 1), save(ONE % "" + "# hers", 1)] == [1, 2, 2]
    for base in (0, 1, 3):
        with pytest.raises(definitions.EditConflict, match="ada has stored version 2 of one"):
            save(ONE % "" + "# his", base)
    definitions.remove("one", Principal("ada"))
    with pytest.raises(definitions.EditConflict, match="was removed"):
        save(ONE % "" + "# hers", 2)
    assert save(ONE % "" + "# his", 0) == 3


def test_a_dry_run_stores_nothing(orchestrator):
    (applied,) = definitions.apply(language.read(ONE % ""), Principal("tester"), dry_run=True)
    assert (applied.version, applied.changed, Version.objects.count()) == (1, True, 0)


@pytest.mark.parametrize(("after", "cause"), [("one/aa", "unknown job 'aa'"), ("three/a", "'three' is not stored")])
def test_a_recovery_job_of_another_workflow_must_exist(orchestrator, after, cause):
    with pytest.raises(Faults) as refused:
        orchestrator.apply(BORROWER % after + "---\n" + ONE % "")
    assert [(fault.line, cause in fault.message) for fault in refused.value.faults] == [(5, True)]
    assert not Version.objects.exists()


def test_a_removed_workflow_keeps_its_orders_and_comes_back_when_applied(orchestrator):
    orchestrator.apply(ONE % "")
    ids = orchestrator.submit("one")
    definitions.remove("one", Principal("tester"))
    with pytest.raises(NotFound, match="was removed"):
        orchestrator.submit("one")
    assert orchestrator.work() == ids
    assert [(each.version, each.changed) for each in orchestrator.apply(ONE % "")] == [(1, True)]
    assert orchestrator.submit("one") == orchestrator.work()


def test_many_documents_share_their_statements(orchestrator, django_assert_max_num_queries):
    def many(hour_of):
        one = "workflow: w%s\njobs: {a: 'true'}\nsteps: [a]\nschedule: {cron: 0 %s * * *, timezone: UTC}\n"
        return "---\n".join(one % (number, hour_of(number)) for number in range(600))

    orchestrator.apply(many(lambda _: 13))
    definitions.remove("w599", Principal("tester"))
    with django_assert_max_num_queries(40):
        applied = orchestrator.apply(many(lambda number: 13 if number % 2 else 14))
    assert [(each.version, each.changed) for each in applied] == [*[(2, True), (1, False)] * 299, (2, True), (1, True)]
    next_starts = NextStart.objects.select_related("workflow__version").order_by("workflow_id")
    seen = [(each.due_at.hour, each.workflow.version.number, each.workflow.retired) for each in next_starts]
    assert seen == [(14, 2, False), (13, 1, False)] * 300


@pytest.mark.parametrize(
    ("rest", "entries"),
    [
        ("steps: [a]\njobs: {a: {run: x, env: {%s}}}", ["LONGER: {from: x}", "B: {from: x}"]),
        ("jobs: {a: x, b: x}\nsteps: [{fork: {%s}}]", ["longer: a", "b: b"]),
        ("jobs: {a: x, b: x}\nsteps: [{stream: {%s}}]", ["b: {}", "a: {}"]),
        ("jobs: {a: x}\nsteps: [a]\nvariables: {%s}", ["longer: x", "b: x"]),
    ],
)
def test_the_sequence_of_entries_is_kept_and_another_one_is_a_new_version(orchestrator, rest, entries):
    for version, written in enumerate([entries, entries[::-1]], 1):
        (applied,) = orchestrator.apply("workflow: one\n" + rest % ", ".join(written))
        assert (applied.version, repr(newest_version(SYSTEM, "one").definition)) == (
            version,
            repr(applied.document.definition),
        )
