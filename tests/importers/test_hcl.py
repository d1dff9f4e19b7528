"""What each keyword of composer's text becomes, and what is reported."""

import subprocess

import pytest

from importers.hcl.return_codes import codes_for
from importers.hcl.streams import priority_for

from .hcl_export import EXAMPLE, from_hcl, made_up_export
from .support import definitions_of, todos_of

DAILY = 'ON RUNCYCLE RC1 "FREQ=DAILY;"'
A, B = 'W#A DOCOMMAND "a"', 'W#B DOCOMMAND "b"'


def stream(head="", jobs=A, name="S"):
    return f"SCHEDULE W#{name}\n{head}\n:\n{jobs}\nEND\n"


def exactly(text, name="W/S", **options):
    """Returns the workflow as it is stored, after checking that nothing needs a person."""
    imported = from_hcl(text, **options)
    assert not imported.report.needs_a_person, imported.report.as_markdown()
    return definitions_of(imported, "workflow")[name].written()


def members(workflow):
    return {name: keys for entry in workflow["steps"][-1]["stream"] for name, keys in entry.items()}


@pytest.mark.parametrize("text", [EXAMPLE.read_text(), made_up_export(30)], ids=["example", "made up"])
def test_a_whole_export_comes_over_enabled(text):
    imported = from_hcl(text, "Europe/Berlin")
    assert not imported.report.needs_a_person
    assert len(definitions_of(imported, "workflow")) == text.count("\nSCHEDULE ")


def test_letter_case_layout_and_comments():
    text = '* Closes the day\nschedule w#s on mo,fr<<when>>at 0100:w#a docommand "echo \\"*\\" <<x" w#b docommand b\n'
    written, _ = from_hcl(text + "follows A <<needs the totals>> end").files
    assert written.text.startswith("# Closes the day\n")
    assert "# needs the totals" in written.text
    workflow = written.document.definition.written()
    assert workflow["jobs"]["a"]["run"] == 'echo "*" <<x'
    assert members(workflow)["b"] == {"follows": ["a"]}
    assert workflow["schedule"] == [{"cron": "0 1 * * *", "rrule": "FREQ=WEEKLY;BYDAY=MO,FR"}]


def test_a_job_definition_with_its_recovery_job():
    jobs = """$JOBS
W#A
 SCRIPTNAME "/bin/a -x" STREAMLOGON batch RCCONDSUCC "(RC=3) OR ((RC>=5) AND (RC<10))"
 RECOVERY RERUN SAME_WORKSTATION REPEATEVERY 0130 FOR 2 ATTEMPTS AFTER V#MEND
V#MEND
 DOCOMMAND "mend $UNISON_SCHED_DATE"
"""
    workflow = exactly(jobs + stream(jobs="W#A AS FIRST MAXDUR 0145 ONMAXDUR KILL\nW#A AS SECOND NOP"))
    assert workflow["jobs"] == {
        "FIRST": {
            "run": "/bin/a -x",
            "user": "batch",
            "directory": "~batch",
            "timeout": 6300,
            "return_codes": {"success": [3, 5, 6, 7, 8, 9]},
            "recovery": {"on_failure": "restart", "attempts": 2, "every": 5400, "after": "MEND"},
        },
        "SECOND": {"run": "true"},
        "MEND": {
            "run": "mend $UNISON_SCHED_DATE",
            "workstation": "V",
            "directory": "~",
            "env": [{"UNISON_SCHED_DATE": "${order_date:%Y%m%d}"}],
        },
    }


def test_a_task_with_a_script():
    task = """W#A TASK <?xml version="1.0" encoding="UTF-8"?>
<jsdl:jobDefinition xmlns:jsdl="urn:jsdl" xmlns:jsdle="urn:jsdle"><jsdl:application name="executable">
<jsdle:executable workingDirectory="/srv"><jsdle:script>cat &lt;&lt;END
* "starred
END</jsdle:script></jsdle:executable></jsdl:application></jsdl:jobDefinition> RECOVERY STOP"""
    assert exactly(stream(jobs=task))["jobs"]["A"] == {"run": 'cat <<END\n* "starred\nEND', "directory": "/srv"}


@pytest.mark.parametrize(
    ("condition", "codes"),
    [("RC<=2", {0, 1, 2}), ("not (rc>1) and RC!=0", {1}), ("RC=1 OR RC=2 AND RC=3", {1}), ("${this.stdlist}", None)],
)
def test_return_codes(condition, codes):
    assert codes_for(condition) == codes


def test_priorities_keep_their_sequence():
    ours = [priority_for(theirs) or 50 for theirs in range(1, 102)]
    assert (ours == sorted(ours), ours[8:11], ours[-3:]) == (True, [49, 50, 51], [97, 98, 99])


@pytest.mark.parametrize(
    ("keywords", "keys"),
    [
        ("FOLLOWS W#S.A", {"follows": ["A"]}),
        ("FOLLOWS A IF ABEND | FAIL", {"follows": [{"job": "A", "if": ["abend", "fail"]}]}),
        ("FOLLOWS A IF EMPTY", {"follows": [{"job": "A", "return_codes": [4]}]}),
        ("JOIN BOTH ALL OF FOLLOWS A ENDJOIN", {"follows": ["A"]}),
        ("FOLLOWS S.A PREVIOUS", {"wait": [{"workflow": "W/S", "job": "A", "date": "before"}]}),
        ("AT 0100 +1 DAY", {"wait": [{"time": "01:00 +1"}]}),
        ("AT 0100 +1 DAY ABSOLUTE", {"wait": [{"time": "01:00"}]}),
        ("UNTIL 1900 ONUNTIL CONT EVERY 0010", {"latest_start": "19:00", "if_late": "run", "repeat_every": 600}),
        ("DEADLINE 0500 PRIORITY GO", {"finish_by": "05:00", "priority": 99}),
        ('OPENS V#"/in/$x*.csv"', {"wait": [{"file": "/in/$$x*.csv", "workstation": "V", "stable": 0}]}),
        ('OPENS "/in/a b"(notempty)', {"wait": [{"command": "test -s '/in/a b'"}]}),
        ('OPENS "/in"(-d %p/a -a -d %p/b)', {"wait": [{"command": "test -d /in/a -a -d /in/b"}]}),
        ('PROMPT "!Pay $5?\\n Sure?"', {"approve": "Pay $$5? Sure?", "self_approval": True}),
        ("PRIORITY 0", {"approve": "Start B?", "self_approval": True}),
        ('PROMPT ":Starting"', {}),
    ],
)
def test_a_jobs_keywords(keywords, keys):
    assert members(exactly(stream(DAILY, f'{A} OUTPUTCOND EMPTY "RC=4"\n{B} {keywords}')))["B"] == keys


@pytest.mark.parametrize(
    ("head", "keys"),
    [
        ("UNTIL 0500 ONUNTIL CANC DEADLINE 0530", {"latest_start": "05:00", "if_late": "skip", "deadline": "05:30"}),
        ("DRAFT PRIORITY 5 ONOVERLAP ENQUEUE", {"enabled": False, "priority": 45, "serial": True}),
        ("ON REQUEST AT 0900", {"steps": [{"wait": [{"time": "09:00"}]}, "A"]}),
        ("ON MO SCHEDTIME 0900", {"schedule": [{"cron": "0 6 * * mon"}]}),
        (
            'NEEDS 2 DB OPENS "/f"',
            {"steps": [{"wait": [{"file": "/f", "stable": 0}]}, {"needs": {"W/DB": 2}, "steps": ["A"]}]},
        ),
        (
            'OPENS "/f" JSUNTIL 0900',
            {
                "steps": [
                    {
                        "try": [{"wait": [{"file": "/f", "stable": 0}], "timeout": "09:00"}],
                        "catch": [{"finish": "failed", "message": "Not ready by 09:00"}],
                    },
                    "A",
                ]
            },
        ),
    ],
)
def test_a_streams_keywords(head, keys):
    workflow = exactly(stream(head))
    assert {key: workflow[key] for key in keys} == keys


def test_a_run_cycle_group_and_a_workstations_zone():
    group = "RUNCYCLEGROUP G ON RUNCYCLE R1 MO,TU ( AT 0900 ) EXCEPT RUNCYCLE R2 01/04/2027 END\n"
    workstation = "CPUNAME W\n OS UNIX DOMAIN MASTERDM\n TIMEZONE Asia/Tokyo FOR MAESTRO TYPE FTA\nEND\n"
    workflow = exactly(group + workstation + stream("ON RUNCYCLE RC1 $RCG G"))
    assert workflow["schedule"] == [{"cron": "0 9 * * mon,tue", "except": ["2027-01-04"]}]
    assert workflow["calendar"] == "production-day-Asia-Tokyo"


@pytest.mark.parametrize(
    ("theirs", "ours", "keys"),
    [
        (f"{DAILY} AT 0800", "AT 0700 FOLLOWS UP.@", {}),
        ("ON MO", "FOLLOWS UP", {"if_not_planned": "pass"}),
        ("ON REQUEST", "FOLLOWS UP.@", {"date": "before"}),
        ("ON MO AT 0800", "AT 0900 FOLLOWS UP.@ PREVIOUS", {"date": "before"}),
        ("ON MO AT 0800", "AT 0800 MATCHING PREVIOUS FOLLOWS UP.@", {"date": "latest"}),
        (f"{DAILY} SCHEDTIME 0800", "SCHEDTIME 0900 FOLLOWS UP.@ PREVIOUS", {}),
        (f"{DAILY} SCHEDTIME 1000", "AT 0900 FOLLOWS UP.@ PREVIOUS", {"date": "previous"}),
        (DAILY, "FOLLOWS W#UP.A", {"job": "A"}),
    ],
)
def test_which_order_of_another_stream_is_followed(theirs, ours, keys):
    workflow = exactly(stream(f"{DAILY} {ours}") + stream(theirs, name="UP"))
    assert workflow["steps"][0] == {"wait": [{"workflow": "W/UP", **keys}]}


def test_a_job_that_misses_its_until_holds_up_what_follows():
    text = stream(DAILY, f"{A} RECOVERY CONTINUE UNTIL 1200\n{B} FOLLOWS A")
    assert members(exactly(text))["B"] == {"follows": [{"job": "A", "if": ["abend", "succ"]}]}
    assert members(exactly(text + stream(f"{DAILY} FOLLOWS S.@", name="DOWN")))["A"]["if_late"] == "fail"


def test_variables_come_from_the_run_cycles_table_then_the_streams_then_the_default():
    tables = '$PARM\nX "default"\nY "default"\nVARTABLE OWN MEMBERS Y "own" END\nVARTABLE MON MEMBERS X "monday" END\n'
    workflow = exactly(tables + stream("VARTABLE OWN ON RUNCYCLE R VARTABLE MON MO", 'A DOCOMMAND "a ^x^ ${Y} ${Z}"'))
    assert workflow["jobs"]["A"]["run"] == "a ${X} ${Y} ${Z}"
    assert workflow["variables"] == [{"X": "default"}, {"Y": "own"}]
    assert workflow["schedule"][0]["variables"] == {"X": "monday"}


@pytest.mark.parametrize("value", ["two  words", "", "a;echo b", "$(echo x)", "/et?", "~"])
@pytest.mark.parametrize("name", ["V", "PATH", "my-v"])
def test_a_command_does_what_it_did_with_the_value_written_in(name, value):
    command = """printf '[%s]' ^N^ '^N^' \\"^N^\\" `echo ^N^`""".replace("^N^", f"^{name}^")
    workflow = exactly(f'$PARM\n{name} "{value}"\n' + stream(jobs=f'A DOCOMMAND "{command}"'))
    variables = {key: each for entry in workflow.get("variables", []) for key, each in entry.items()}
    theirs, ours = command.replace(f"^{name}^", value).replace('\\"', '"'), workflow["jobs"]["A"]["run"]
    assert subprocess.check_output(["/bin/sh", "-c", ours], env=variables | {"HOME": "/h"}) == subprocess.check_output(
        ["/bin/sh", "-c", theirs], env={"HOME": "/h"}
    )


def test_the_path_of_a_file_never_becomes_a_command(tmp_path):
    workflow = exactly(stream('OPENS "/x; touch made $(touch made) \'*"(-d %p)'))
    subprocess.run(["/bin/sh", "-c", workflow["steps"][0]["wait"][0]["command"]], cwd=tmp_path, check=False)
    assert not list(tmp_path.iterdir())


def test_passwords_become_secrets_and_are_shown_nowhere():
    text = '$PARM\nDB_PASSWORD "hunter22"\nUSERNAME W#ann\n PASSWORD "letmein9"\nEND\n'
    imported = from_hcl(text + stream(jobs='A DOCOMMAND "load ^DB_PASSWORD^; sqlplus scott/tiger77"'))
    job = definitions_of(imported, "workflow")["W/S"].written()["jobs"]["A"]
    assert job["run"] == 'load "${SECRET_DB_PASSWORD}"; sqlplus scott/"${SECRET_PASSWORD}"'
    shown = imported.report.as_markdown() + "".join(each.text + each.excerpt for each in imported.files)
    assert not any(password in shown for password in ("hunter22", "letmein9", "tiger77"))


@pytest.mark.parametrize(
    ("head", "jobs", "message"),
    [
        ("FOLLOWS V#OTHER.@", A, "FOLLOWS V#OTHER.@ is left out"),
        ("ON PAYDAYS", A, "the calendar PAYDAYS is not in the input"),
        ("FREEDAYS OWN ON WORKDAYS", A, "The calendar OWN is not in the input"),
        ('ON "FREQ=DAILY;INTERVAL=2"', A, "there is no VALIDFROM"),
        ("ON MO AT 2200 UNTIL 2100", A, "does not come after any scheduled start"),
        ("TIMEZONE Mars/Olympus", A, "in place of its time zone"),
        ('STARTCOND FILECREATED W#"/f" USER u INTERVAL 60 ( ALIAS X )', A, "STARTCOND"),
        ("", "W#MISSING", "The job W#MISSING is not in the input"),
        ("", 'A DOCOMMAND "d:\\run.bat"', "Windows"),
        ("", 'A DOCOMMAND "conman sbs X"', "conman"),
        ("", 'A DOCOMMAND "a ^WHAT^"', "The variable WHAT is not in the input"),
        ("", f"{A} CONFIRMED", "CONFIRMED"),
        ("", f'{A} RECOVERY RERUN ABENDPROMPT "Again?"', "ABENDPROMPT"),
        ("", f"{A}\n{B} FOLLOWS A IF EXEC", "IF EXEC"),
        ("", f"{A} AT 1000 TZ Asia/Tokyo", "This time is in Asia/Tokyo"),
        ("", f"{A} FOLLOWS B\n{B} FOLLOWS A", "cycle"),
    ],
)
def test_what_could_change_what_runs_disables_the_workflow(head, jobs, message):
    imported = from_hcl(stream(head, jobs))
    (written,) = (each for each in imported.files if each.document.kind == "workflow")
    assert message in "\n".join(todos_of(imported))
    assert (written.document.definition.enabled, "# TODO" in written.text) == (False, True)


def test_what_only_has_to_be_set_up_gets_a_line():
    imported = from_hcl(stream("ON WORKDAYS KEYSCHED", f"{A} STREAMLOGON ann NEEDS TAPE"))
    report = imported.report.as_markdown()
    assert not imported.report.needs_a_person
    assert all(words in report for words in ("workstation W", "user ann", "W#TAPE", "HOLIDAYS", "KEYSCHED"))


def test_a_stream_can_amend_a_definition_but_jobs_cannot_have_dependencies():
    workflow = exactly(f"$JOBS\n{A}\n" + stream(jobs="W#A RECOVERY CONTINUE"))
    assert workflow["jobs"]["A"]["recovery"] == {"on_failure": "continue"}
    assert "belong in a stream" in todos_of(from_hcl(f"$JOBS\n{A} AT 0100\n" + stream(jobs="W#A")))[0]


def test_a_stream_with_two_versions_and_a_job_in_no_stream():
    text = f"$JOBS\n{B}\n" + stream("VALIDFROM 01/01/2020 ON TU") + stream("VALIDFROM 01/01/2019 ON MO")
    assert exactly(text)["schedule"] == [{"cron": "0 6 * * tue", "from": "2020-01-01"}]
    assert exactly(text, "W/S-before-2020-01-01")["schedule"][0]["until"] == "2019-12-31"
    assert exactly(text, "W/jobs/B")["steps"] == ["B"]
