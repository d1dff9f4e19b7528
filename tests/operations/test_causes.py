"""A choice between likely lines is made once, so that one cause keeps one signature."""

from orchestration.models import CauseChoice, Run
from orchestration.operations import causes


def choose(ranked, usual="", job="load", successes=1):
    return causes.choose(1, job, ranked.split(), usual.split(), successes)


def test_a_usual_line_is_passed_over_unless_all_are_usual(db):
    assert (choose("noise disk", usual="noise"), choose("a b", usual="a b")) == ("disk", "a")


def test_a_choice_outlasts_changes_in_what_successes_print(db):
    assert [choose("noise disk"), choose("noise disk", usual="noise")] == ["noise", "noise"]
    assert [choose("noise link", usual="noise"), choose("noise link")] == ["link", "link"]
    assert choose("noise disk", usual="noise", job="other") == "disk"


def test_a_choice_holds_when_other_lines_are_around_it(db):
    assert [choose("noise disk alice"), choose("noise disk bob", usual="noise")] == ["noise", "noise"]
    assert [choose("hum link alice", usual="hum"), choose("hum link bob")] == ["link", "link"]


def test_causes_that_were_merged_before_any_success_part_after_three(db):
    failures = ["noise disk", "noise link", "noise disk alice"]
    assert [choose(each, successes=0) for each in failures] == ["noise"] * 3
    assert [choose(each, usual="noise", successes=3) for each in failures] == ["disk", "link", "disk"]
    assert [choose(each, successes=0) for each in failures] == ["disk", "link", "disk"]
    assert choose("noise disk", usual="noise disk", successes=3) == "disk"


def test_the_first_of_two_workers_decides(db, monkeypatch):
    atomic = causes.transaction.atomic

    def begin_after_another_worker_has_chosen():
        monkeypatch.undo()
        assert choose("noise disk") == "noise"
        return atomic()

    monkeypatch.setattr(causes.transaction, "atomic", begin_after_another_worker_has_chosen)
    assert choose("noise disk", usual="noise") == "noise"


def test_only_the_newest_choices_are_kept(db, monkeypatch):
    monkeypatch.setattr(causes, "MOST_CHOICES", 2)
    for ranked in ("a b", "c d", "e f"):
        choose(ranked)
    assert sorted(CauseChoice.objects.values_list("chosen", flat=True)) == ["c", "e"]


def test_only_the_jobs_own_clean_successes_count(orchestrator, monkeypatch):
    monkeypatch.setattr(causes, "SEARCH_DEPTHS", (2, 5))
    for name in ("ours", "theirs"):
        orchestrator.apply(f"workflow: {name}\njobs: {{load: x}}\nsteps: [load]")
    orchestrator.submit("ours", 3), orchestrator.work()
    clean, warned, confirmed = Run.objects.order_by("id")
    Run.objects.filter(id=warned.id).update(warning=True)
    Run.objects.filter(id=confirmed.id).update(confirmed_by="tester")
    orchestrator.submit("ours"), orchestrator.work("refused")
    orchestrator.submit("theirs", 6), orchestrator.work()
    assert causes.recent_successes(clean.workflow_id, "load") == (clean.id,)
