"""What the JS7 reader writes and reports. test_running.py runs it."""

from datetime import UTC, date, datetime

import pytest

from importers import saving

from .js7_export import BY_DATE, CALENDARS, EXPORT, at, block, job, retry, run, schedule, when, workflow
from .support import definitions_of, from_js7, starts_of, todos_of

PARAMETERS = {
    "text": {"type": "String", "default": "''"},
    "count": {"type": "Number", "default": 1},
    "on": {"type": "Boolean", "default": True},
}


@pytest.fixture(scope="module")
def export():
    return from_js7(EXPORT)


def one(*instructions, others=None, **keys):
    return from_js7({"w.workflow": workflow(*instructions, **keys), **(others or {})})


def test_a_whole_export_comes_over_enabled_without_its_password(export):
    assert not export.report.needs_a_person
    assert [each.enabled for each in definitions_of(export, "workflow").values()] == [True] * 7
    assert "tr0ub4dor" not in "".join(saving.contents_of(export).values())


def test_a_cycle_around_a_workflow_becomes_its_schedule(export):
    starts = starts_of(export, "Shops/Poll", date(2028, 1, 7), date(2028, 1, 9))
    assert (len(starts), starts[0], starts[-1].time().isoformat()) == (
        40,
        datetime(2028, 1, 7, 7, tzinfo=UTC),
        "16:45:00",
    )


def test_an_admission_time_is_a_resource_that_is_closed_in_between(export):
    resource = definitions_of(export, "resource")["Shops/Pay/pay"]
    assert resource.closed_until(datetime(2028, 1, 7, 15, 59, tzinfo=UTC)) is None
    assert resource.closed_until(datetime(2028, 1, 7, 16, tzinfo=UTC)) == datetime(2028, 1, 10, 8, tzinfo=UTC)


def test_parallelism_is_a_resource_where_runs_of_a_job_can_meet(export):
    workflows, resources = definitions_of(export, "workflow"), definitions_of(export, "resource")
    assert (workflows["Bank/Notify"].max_parallel, workflows["Bank/Close"].max_parallel) == (1, 1)
    assert workflows["Bank/Load"].jobs["say"].needs == workflows["Bank/Load"].jobs["say-done"].needs != {}
    assert resources["Shops/Count/count"].capacity == 4


@pytest.mark.parametrize(
    ("pattern", "glob", "name_matches"),
    [("", "*", None), (r"^in-.*\.csv$", "in-*.csv", None), (r"a\d+\.csv", "*", r"a\d+\.csv"), ("a.csv", "*", "a.csv")],
)
def test_a_file_order_source(pattern, glob, name_matches):
    source = {"workflowName": "w", "agentName": "local", "directory": "/in[1]/", "pattern": pattern}
    (trigger,) = definitions_of(one(run("work"), others={"s.fileordersource": source}), "workflow")["w"].trigger
    assert (trigger.source, trigger.name_matches, trigger.stable) == (f"/in[[]1]/{glob}", name_matches, 2)


@pytest.mark.parametrize(
    ("predicate", "condition"),
    [
        ("returnCode > 0", "return_code > 0"),
        ('$on && ($count >= -2 || ${text} == "it\'s")', "on == 'true' and (int(count) >= -2 or text == \"it's\")"),
        ("toNumber($text) in [1, 2]", "int(text) in [1, 2]"),
        ("$text matches '(a|b c)'", "text in ['a', 'b c']"),
        ("variable('none', default='x') != $text", "'x' != text"),
    ],
)
def test_predicates(predicate, condition):
    imported = one(when(predicate, run("work")), parameters=PARAMETERS)
    assert (definitions_of(imported, "workflow")["w"].steps[0].condition, todos_of(imported)) == (condition, [])


@pytest.mark.parametrize(
    ("meaning", "success", "warning"),
    [
        ({"success": [0, 5]}, {0, 5}, set()),
        ({"failure": "1..254"}, {0, 255}, set()),
        ({"failure": "none"}, set(range(256)), set()),
        ({"success": "0..2,300", "warning": "2,4"}, {0, 1}, {2, 4}),
        ({"warning": [1]}, {0}, {1}),
    ],
)
def test_return_codes(meaning, success, warning):
    imported = one(run("work"), jobs={"work": job("x", codes=meaning)})
    codes = definitions_of(imported, "workflow")["w"].jobs["work"].return_codes
    assert (codes.success, codes.warning) == (success, warning)


def test_the_order_outranks_the_step_and_that_the_job():
    work = job("x", {"A": "$a", "B": "$b", "C": "$text"}, defaultArguments={"a": "'job'", "b": "'job'"})
    imported = one(run("work", b="step", text="'step'"), jobs={"work": work}, parameters=PARAMETERS)
    assert definitions_of(imported, "workflow")["w"].jobs["work"].env == {"A": "job", "B": "step", "C": "$text"}


BOARD = {"b.noticeboard": {"postOrderToNoticeId": BY_DATE, "expectOrderToNoticeId": BY_DATE}}
JAVA = {"agentName": "a", "executable": {"TYPE": "InternalExecutable", "className": "com.example.Job"}}


@pytest.mark.parametrize(
    ("instruction", "keys", "todo"),
    [
        (when("$text matches '[0-9]+'", run("work")), {}, "no regular expressions"),
        (when("$text == 1", run("work")), {}, "different types"),
        (when("$nobody == 1", run("work")), {}, "$nobody has no value"),
        ({"TYPE": "StickySubagent", "subworkflow": block(run("work"))}, {}, "StickySubagent is not carried over"),
        (run("work") | {"newSetting": 1}, {}, "does not know the key newSetting"),
        (run("work"), {"jobs": {"work": JAVA}}, "com.example.Job, which is no script"),
        (run("work"), {"jobs": {"work": job("@echo off\ndir")}}, "for Windows"),
        (run("work"), {"jobs": {"work": job("ls $JS7_AGENT_HOME")}}, "only JS7's agent sets"),
        (run("work"), {"jobs": {"work": job("x", {"A": "toFile('x')"})}}, "no function toFile()"),
        (run("work"), {"jobs": {"work": job("x", timeout="soon")}}, "timeout must be a whole number"),
        (run("work"), {"jobResourceNames": ["gone"]}, "job resource gone is not in the input"),
        (run("work"), {"others": {"s.schedule": schedule("w", "gone", at("07:00"))}}, "calendar gone is not in"),
        ({"TYPE": "AddOrder", "workflowName": "gone"}, {}, "workflow gone is not in the input"),
        ({"TYPE": "ExpectNotices", "noticeBoardNames": "'b' || 'b'"}, {"others": BOARD}, "one of several"),
        ({"TYPE": "PostNotices", "noticeBoardNames": ["b"]}, {"others": {"b.noticeboard": {}}}, "do not go by"),
        (retry({"TYPE": "Fail", "uncatchable": True}), {}, "can always be caught"),
        (
            run("work"),
            {
                "others": CALENDARS
                | {"s.schedule": schedule("w", "AnyDay", at("07:00"), orders=[{"token": "hunter22"}])}
            },
            "cannot give the password",
        ),
    ],
)
def test_what_could_run_differently_disables_the_workflow(instruction, keys, todo):
    imported = one(instruction, parameters=PARAMETERS, **keys)
    (written,) = (each for each in imported.files if each.document.kind == "workflow")
    assert todo in " ".join(todos_of(imported))
    assert todo in written.text
    assert "hunter22" not in written.text
    assert not written.document.definition.enabled


def test_a_variable_that_nothing_declares():
    def variables(script, **preparation):
        jobs = {"work": job(script, {"A": "$a"}, timeout="60")}
        imported = from_js7({"w.workflow": workflow(run("work"), jobs=jobs) | {"orderPreparation": preparation}})
        return imported.files[0].document.data.get("variables"), bool(todos_of(imported))

    assert variables("echo b=1 >> $JS7_RETURN_VALUES") == ([{"b": ""}], True)
    assert variables("cat values >> $JS7_RETURN_VALUES") == ([{"a": ""}], False)
    assert variables("true", allowUndeclared=True) == ([{"a": {"required": True}}], False)


def test_a_remark_has_the_line_of_its_object():
    imported = one(run("work"), {"TYPE": "Break"})
    (remark,) = imported.files[0].remarks
    assert imported.files[0].excerpt.splitlines()[remark.place.line].strip() == '"TYPE": "Break"'
