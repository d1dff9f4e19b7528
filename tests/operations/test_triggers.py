"""File and workflow triggers, through the real operations and real folders."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest
from django.db import connection

from orchestration.db import sql
from orchestration.hidden_text import hide_all, revealed
from orchestration.language import Faults
from orchestration.models import Order, Trigger
from orchestration.operations import definitions, file_triggers, orders, purge, triggers, waits, workflows
from orchestration.principal import SYSTEM
from orchestration.refusals import Refusal
from orchestration.worker import file_triggers as watching
from orchestration.worker import files
from orchestration.worker.files import matching_files


def flow(name, keys="", steps="[a]"):
    return f"---\nworkflow: {name}\nvariables: {{path: ''}}\njobs: {{a: x}}\nsteps: {steps}\n{keys}\n"


def orders_of(name):
    return list(Order.objects.filter(workflow__name=name).order_by("id"))


@pytest.fixture
def folder(orchestrator, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "REST_FACTOR", 0)
    (folder := tmp_path / "in").mkdir()
    orchestrator.apply(flow("w", f"trigger: {{file: '{folder}/*', stable: 0s, set: path}}"))
    return folder


def look(worker=None):
    """Returns the names of all files that have had an order. Without a worker, a new one looks."""
    (worker or watching.FileTriggers("here", ["here", "default"])).run(patience=60)
    return [revealed(order.variables.values["path"]).rpartition("/")[2] for order in orders_of("w")]


def write(path, text="", at=1000):
    path.write_text(text)
    os.utime(path, (at, at))


def test_each_file_gets_one_order_oldest_first_and_its_name_is_only_text(folder):
    names = ["z; $(x) ${path}.xml", "two\nlines", hide_all("looks hidden"), "a.xml"]
    for age, name in enumerate([*names, ".hidden", "b.part", "c.tmp"]):
        write(folder / name, at=age)
    (folder / "a folder").mkdir()
    assert look() == look() == names


def test_a_file_that_is_written_again_gets_another_order_and_one_that_is_moved_back_does_not(folder):
    worker = watching.FileTriggers("here", ["here", "default"])
    write(folder / "a")
    assert look(worker) == ["a"]
    (folder / "a").rename(folder / ".away")
    look(worker)
    (folder / ".away").rename(folder / "a")
    assert look(worker) == ["a"]
    write(folder / "a", "longer")
    assert look(worker) == ["a", "a"]


def test_only_a_file_whose_whole_name_matches_gets_an_order(orchestrator, folder):
    def match(pattern):
        orchestrator.apply(
            flow("w", f"trigger: {{file: '{folder}/*', name_matches: '{pattern}', stable: 0s, set: path}}")
        )

    worker = watching.FileTriggers("here", ["here", "default"])
    for age, name in enumerate(["a12.csv", "a1x.csv", "a3.csv.bak", "b"]):
        write(folder / name, at=age)
    match(r"a\d+\.csv|c")
    assert look(worker) == ["a12.csv"]
    match(r"a\d+\.csv|b")
    assert look(worker) == ["a12.csv", "b"]


def test_seen_files_outlast_purging_and_a_new_glob(orchestrator, folder, clock):
    write(folder / "a")
    look()
    orchestrator.work()
    clock.advance(3 * 86400)
    assert purge.purge(1) == 1
    orchestrator.apply(flow("w", f"trigger: {{file: '{folder}/a*', stable: 0s, set: path}}"))
    assert look() == []


def test_workers_that_find_the_same_files_at_once_make_one_order_for_each(transactional_db, folder):
    for number in range(50):
        write(folder / str(number), at=number)
    (trigger,), found = file_triggers.file_triggers_for(["default"]), matching_files(f"{folder}/*")

    def submit(_):
        try:
            file_triggers.submit_files(trigger, found)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(submit, range(4)))
    assert look() == [str(number) for number in range(50)]


def test_a_file_waits_until_it_has_settled_and_for_a_while_for_an_older_one(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "REST_FACTOR", 0)
    now = [0]
    watch = watching.Watch(f"{tmp_path}/*", lambda: now[0])

    def ready_at(second):
        now[0] = second
        watch.look()
        return [file.path.rpartition("/")[2] for file in watch.ready(stable=10)]

    write(tmp_path / "new", at=2000)
    assert ready_at(0) == ready_at(9) == []
    write(tmp_path / "old", at=1000)
    assert ready_at(10) == []
    assert ready_at(20) == ["old", "new"]
    write(tmp_path / "old", "it grows", at=1000)
    assert ready_at(22) == ["new"]


def test_a_large_folder_is_listed_only_when_it_has_changed(tmp_path, monkeypatch):
    now, listings, usual = [0], [], files.matching_paths
    monkeypatch.setattr(files, "matching_paths", lambda glob: listings.append(now[0]) or usual(glob))
    watch = watching.Watch(f"{tmp_path}/*", lambda: now[0])
    monkeypatch.setattr(watching, "REST_FACTOR", 10**12)  # The check of all files is not due again.
    watch.look()
    monkeypatch.setattr(watching, "REST_FACTOR", 0)
    for now[0] in (10, 20, 30):
        watch.look()
    before = tmp_path.stat().st_ctime_ns
    while tmp_path.stat().st_ctime_ns == before:
        write(tmp_path / "new")
        os.utime(tmp_path)
    watch.look()
    assert (listings, len(watch.fresh)) == ([0, 10, 30], 1)


def test_a_missing_folder_raises_one_error_each_time_that_it_goes(folder, notices):
    for count in (1, 2):
        folder.rmdir()
        look()
        look()
        assert [f"The folder {folder} does not exist" in each.text for each in notices] == [True] * count
        folder.mkdir()
        look()
        assert Trigger.objects.get().problem == ""


def test_an_unreadable_folder_is_named(folder, notices):
    folder.rmdir()
    folder.symlink_to(folder)  # Unlike a lack of permission, this stops root too.
    look()
    assert f"On here: The folder {folder} cannot be read" in notices[0].text


def test_a_file_with_a_problem_holds_up_no_other(folder, notices):
    (folder / "loop").symlink_to(folder / "loop")
    write(folder / "good")
    assert look() == ["good"]
    assert f"{folder}/loop cannot be read" in notices[0].text


def test_a_folder_that_hangs_holds_up_no_other(orchestrator, folder, notices, monkeypatch):
    orchestrator.apply(flow("hangs", "trigger: {file: /hangs/*}"))
    answer, usual = threading.Event(), files.matching_paths
    monkeypatch.setattr(
        files, "matching_paths", lambda glob: answer.wait() and [] if "/hangs/" in glob else usual(glob)
    )
    write(folder / "a")
    worker = watching.FileTriggers("here", ["here", "default"])
    while not orders_of("w"):
        worker.run()
    monkeypatch.setattr(watching, "HANGS_AFTER", 0)
    worker.run()
    answer.set()
    assert any("/hangs does not answer" in each.text for each in notices)


def test_a_problem_of_one_workstation_in_a_pool_is_not_cleared_by_another(folder, notices):
    for workstation, problem in [("here", "no folder"), ("other", "")] * 2:
        file_triggers.report(Trigger.objects.get(), workstation, problem)
    assert len(notices) == 1


def test_a_missing_workstation_raises_one_error(orchestrator, clock, notices):
    orchestrator.apply(flow("w", "trigger: {file: /in/*, workstation: sftp}"))
    for minutes, count in ((4, 0), (2, 1), (60, 1)):
        clock.advance(minutes * 60)
        triggers.announce_missing_workstations(timedelta(minutes=5))
        assert ["No workstation in 'sftp'" in each.text for each in notices] == [True] * count


def test_the_files_of_a_disabled_workflow_get_orders_that_are_held(orchestrator, folder):
    workflows.disable("w", SYSTEM)
    write(folder / "a")
    assert (look(), orchestrator.work()) == (["a"], [])
    workflows.enable("w", SYSTEM)
    assert len(orchestrator.work()) == 1


def test_each_success_triggers_once_with_its_date_and_a_forks_children_never(orchestrator):
    orchestrator.apply(flow("up", steps="[{fork: {x: [a], y: [a]}}]") + flow("down", "trigger: {workflow: up}"))
    orchestrator.submit("up", order_date=date(2027, 1, 5))
    (cancelled,) = orchestrator.submit("up")
    orders.cancel([cancelled], SYSTEM)
    failed = orchestrator.work("no luck")
    assert orders_of("down") == []
    orders.resume(failed, SYSTEM).check()
    orchestrator.work()
    assert [(each.order_date.day, each.state, each.submitted_by) for each in orders_of("down")] == [
        (5, "finished", "trigger")
    ]


def test_a_callee_and_an_order_without_jobs_trigger_too(orchestrator):
    orchestrator.apply(
        flow("caller", steps="[{call: up}]")
        + flow("up", steps="[{finish: successful}]")
        + flow("middle", "trigger: {workflow: up}", "[{finish: successful}]")
        + flow("down", "trigger: {workflow: middle}")
    )
    orchestrator.submit("caller")
    assert len(orders_of("down")) == 1


def test_a_follower_that_is_serial_or_disabled_misses_nothing(orchestrator, clock):
    orchestrator.apply(flow("up") + flow("down", "trigger: {workflow: up}\nserial: true"))
    workflows.disable("down", SYSTEM)
    orchestrator.submit("up", 3)
    orchestrator.work()
    clock.advance(1)
    waits.end_due_waits()
    assert orchestrator.work() == []
    workflows.enable("down", SYSTEM)
    assert orchestrator.work() == [each.id for each in orders_of("down")]
    assert len(orders_of("down")) == 3


def test_an_order_that_nothing_follows_runs_no_statement_for_triggers(orchestrator, monkeypatch):
    orchestrator.apply(flow("plain") + flow("up") + flow("down", "trigger: {workflow: up}"))
    orchestrator.submit("plain")
    statements, query = [], sql.query
    monkeypatch.setattr(sql, "query", lambda text, *values: statements.append(text) or query(text, *values))
    assert orchestrator.work()
    assert not any("follower" in text for text in statements)


def test_a_trigger_follows_a_rename_and_ends_with_its_workflow(orchestrator):
    orchestrator.apply(flow("up") + flow("down", "trigger: {workflow: up}"))
    orchestrator.submit("up", 2)
    orchestrator.apply(flow("top", "renamed_from: up") + flow("down", "trigger: {workflow: top}"))
    first, second = orchestrator.claim()
    orchestrator.claim(0, [orchestrator.result(first)])
    definitions.remove("down", SYSTEM)
    orchestrator.claim(0, [orchestrator.result(second)])
    assert len(orders_of("down")) == 1


STORED = (
    flow("lib")
    + flow("caller", steps="[{call: lib, variables: {path: x}}]")
    + flow("follower", "trigger: [{workflow: caller}, {webhook: shop, secret: S}]")
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (flow("w", steps="[{call: nope}]"), "line 5: the workflow 'nope' is neither stored nor applied"),
        (flow("w", "trigger: {workflow: nope}"), "line 6: the workflow 'nope' is neither stored nor applied"),
        (flow("w", steps="[{call: lib, variables: {pth: x}}]"), "in lib: unknown variable 'pth'; did you mean 'path'"),
        (flow("w", steps="[{call: lib, variables: {path: $nope}}]"), "unknown variable 'nope'"),
        (flow("w", steps="[{call: lib, returns: nope}]"), "unknown variable 'nope'"),
        (flow("w", steps="[{call: w}]"), "calls may not be recursive: w calls w"),
        (flow("lib", steps="[{try: [{call: caller}]}]"), "recursive: lib calls caller, which calls lib"),
        (flow("lib", steps="[{wait: {workflow: caller}}]"), "same date: lib waits for caller, which calls lib"),
        (flow("w", "trigger: {workflow: w}"), "would start orders for ever: w triggers w"),
        (flow("lib").replace("path", "other"), "caller calls lib"),
        (flow("lib").replace("path: ''", "path: '', more: {required: true}"), "lib requires the variable 'more'"),
        (flow("caller", "trigger: {workflow: follower}"), "follower triggers caller, which triggers follower"),
        (flow("follower", "trigger: {workflow: caller}", "[{call: caller}]"), "follower calls caller, which triggers"),
        (flow("w", "trigger: {webhook: shop, secret: S}"), "webhook shop would belong to both follower and w"),
        (flow("w", "trigger: {webhook: a/b, secret: S}"), "may not contain '/'"),
        (flow("w", "trigger: {webhook: a}"), "secret"),
        (flow("w", "trigger: {webhook: a, secret: S, key: 'a..b'}"), "'a..b' is not JMESPath"),
        (flow("w", "trigger: {file: in/*}"), "must begin with / or ~/"),
        (flow("w", "trigger: {file: /in/*, set: nope}"), "unknown variable 'nope'"),
        (flow("w", "trigger: {file: /in/*, workflow: lib}"), "exactly one of the keys file, workflow or webhook"),
        (flow("w", "trigger: [{workflow: lib}, {workflow: lib}]"), "'lib' is given twice"),
        (flow("w", "trigger: {workflow: lib}").replace("''", "{required: true}"), "no value for the required variable"),
    ],
)
def test_apply_refuses(orchestrator, text, words):
    orchestrator.apply(STORED)
    with pytest.raises((Faults, Refusal)) as refusal:
        orchestrator.apply(text)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "words"), [("lib", "caller calls lib"), ("caller", "follower is triggered by caller")]
)
def test_remove_refuses_what_is_called_or_followed(orchestrator, name, words):
    orchestrator.apply(STORED)
    with pytest.raises(Refusal, match=words):
        definitions.remove(name, SYSTEM)
