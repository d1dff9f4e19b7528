"""The part that all importers share: YAML with comments, the checks, the report, file names and passwords."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from importers import Conversion, Place, finish, saving
from orchestration.models import Workflow
from orchestration.operations import definitions, workflows
from orchestration.principal import Principal, Role
from orchestration.refusals import Invalid

HERE = Place("source.txt", 3)


def with_workflow(conversion, name="a", **body):
    draft = conversion.add("workflow", name, HERE)
    draft.body = {"jobs": {"load": {"run": "true"}}, "steps": ["load"], **body}
    return draft


def test_it_is_written_as_a_person_would():
    conversion = Conversion("pay")
    draft = conversion.add("workflow", "close", HERE)
    load = {"run": "cd /in\n./load.sh\n", "env": {"DAY": "0030", "EMPTY": ""}, "needs": [], "timeout": None}
    retry = {"retry": [{"job": "load"}], "tries": 3}
    draft.body = {
        "schedule": [{"cron": "*/5 * * * *", "timezone": "UTC"}],
        "jobs": {"load": load, "send": {"run": "echo 'a: b'", "env": {}}},
        "steps": [retry, {"stream": {"load": {}, "send": {"follows": ["load"]}}}],
    }
    draft.comment("From the old system")
    draft.comment("Loads", at=load)
    draft.todo(HERE, "Check this.", at=retry)
    (written,) = finish(conversion).files
    assert written.path == "pay/close.yaml"
    assert written.text.splitlines() == [
        "# From the old system",
        "workflow: pay/close",
        "enabled: false",
        "schedule:",
        '  - {cron: "*/5 * * * *", timezone: UTC}',
        "jobs:",
        "  # Loads",
        "  load:",
        "    run: |",
        "      cd /in",
        "      ./load.sh",
        "    env:",
        '      DAY: "0030"',
        '      EMPTY: ""',
        "  send: \"echo 'a: b'\"",
        "steps:",
        "  # TODO: Check this. (source.txt:3)",
        "  - retry: [load]",
        "    tries: 3",
        "  - stream:",
        "      load:",
        "      send: {follows: [load]}",
    ]


AWKWARD = st.lists(st.sampled_from([*" \t\n\r#:-'\"\\{}[],&*!|>%@`a0é\x85\u2028\x1b😀", "null", "---", "<<"])).map(
    "".join
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(AWKWARD)
def test_any_text_comes_back_unchanged(text):
    conversion = Conversion()
    schedule = {"cron": "@daily", "timezone": "UTC", "variables": {"value": text}}
    draft = with_workflow(conversion, variables={"value": text}, schedule=[schedule])
    draft.comment(text, draft.body, "steps")
    (written,) = finish(conversion).files
    workflow = written.document.definition
    assert (workflow.variables["value"].default, workflow.schedule[0].variables["value"]) == (text, text)
    assert not written.remarks


def test_what_the_language_refuses_becomes_a_comment():
    conversion = Conversion()
    with_workflow(
        conversion, schedule=[{"cron": "0 0 31 2 *", "timezone": "UTC"}, {"cron": "@daily", "timezone": "UTC"}]
    )
    with_workflow(conversion, "b", jobs={"load": {"run": "true", "timeout": "never"}})
    with_workflow(conversion, "c", steps=[{"wait": {"workflow": "elsewhere"}}, "load"])
    with_workflow(conversion, "d", steps=[])
    imported = finish(conversion)
    a, b, c, d = imported.files
    assert [each.cron for each in a.document.definition.schedule] == ["0 0 * * *"]
    assert '#   - {cron: "0 0 31 2 *"' in a.text
    assert "exit 1" in b.document.definition.jobs["load"].run
    assert "#     timeout: never" in b.text
    assert "'elsewhere' is neither stored" in c.text
    assert "TODO: It has no steps." in d.text
    assert not any(each.document.definition.enabled for each in imported.files)
    assert imported.report.needs_a_person


def test_a_calendar_with_a_todo_disables_its_workflows():
    conversion = Conversion()
    with_workflow(conversion, calendar="bank")
    with_workflow(conversion, "b")
    calendar = conversion.add("calendar", "bank", HERE)
    calendar.body = {"timezone": "UTC"}
    calendar.todo(HERE, "A day is missing.")
    a, b, bank = finish(conversion).files
    assert (a.has_todo, b.has_todo, bank.path) == (True, False, "calendars/bank.yaml")


def test_the_report_gives_each_message_once_with_its_places():
    conversion = Conversion()
    for name in "ab":
        with_workflow(conversion, name).note(HERE, "A <b> differs.")
    conversion.requires("workstation", "HOST", HERE)
    report = finish(conversion).report
    assert "- A \\<b> differs.\n  - source.txt:3 (a)\n  - source.txt:3 (b)\n" in report.as_markdown()
    assert "- The workstation HOST\n  - source.txt:3\n" in report.as_markdown()
    assert not report.needs_a_person


def test_names_never_lead_out_of_the_folder_or_onto_each_other(tmp_path):
    conversion = Conversion()
    names = ["../../up", "/etc/passwd", ".hidden", "a", "A", "a", "a.yaml/b", "REPORT.md/c", "é" * 300, "x\n#\\y", ".."]
    for name in names:
        with_workflow(conversion, name)
    saving.save(finish(conversion), tmp_path / "out")
    files = [path.relative_to(tmp_path / "out") for path in tmp_path.rglob("*.yaml") if path.is_file()]
    assert len({str(path).lower() for path in files}) == len(names)
    assert not [part for path in files for part in path.parts if part.startswith(".")]


def test_nothing_is_overwritten_unasked_and_no_link_is_followed(tmp_path):
    conversion, out, outside = Conversion(), tmp_path / "out", tmp_path / "outside"
    with_workflow(conversion)
    with_workflow(conversion, "pay/b")
    imported = finish(conversion)
    out.mkdir()
    outside.write_text("mine")
    (out / "a.yaml").symlink_to(outside)
    with pytest.raises(Invalid, match=r"a\.yaml exists"):
        saving.save(imported, out)
    assert [path.name for path in out.iterdir()] == ["a.yaml"]
    (out / "pay").symlink_to(tmp_path)
    with pytest.raises(Invalid, match="leads out of"):
        saving.save(imported, out, overwrite=True)
    (out / "pay").unlink()
    saving.save(imported, out, overwrite=True)
    assert (outside.read_text(), (out / "a.yaml").read_text()[:11]) == ("mine", "workflow: a")


@pytest.mark.parametrize(
    ("script", "password"),
    [
        ("mysqldump -u root -phunter22 shop", "hunter22"),
        ("mysql -p'hun $ter*' shop", "hun $ter*"),
        ('echo "PGPASSWORD=hunter22 x"; DB_PASS="a b" printenv DB_PASS', None),
        (r"echo --password=hun\$ter", "hun$ter"),
        ("echo --password hunter22", "hunter22"),
        ("curl -s -u 'ann:hunter22' localhost", "hunter22"),
        ("echo \"$(echo 'url=ftp://ann:hunter22@localhost/')\"", "hunter22"),
        ("curl -H 'Authorization: Bearer hunter22' localhost", "hunter22"),
        ("# It's the dump\nsqlplus -s scott/hunter22@db", "hunter22"),
        ("cat <<END\nit's\npassword=hunter22\nEND\n", "hunter22"),
    ],
)
def test_a_script_does_the_same_with_its_password_in_a_secret(script, password):
    values = {"PGPASSWORD": "hunter22", "DB_PASS": "a b", "PASSWORD": password}
    hidden = Conversion().secrets.hide_in_script(script, HERE)

    def output(text, env):
        stand_ins = "".join(
            f'{name}() {{ printf "[%s]" "$@"; }}\n' for name in ("mysqldump", "mysql", "curl", "sqlplus")
        )
        return subprocess.check_output(["/bin/sh", "-c", stand_ins + text], env=env)

    assert hidden.is_exact
    assert "hun" not in hidden.script
    env = {variable: values[secret["secret"]] for variable, secret in hidden.env.items()}
    assert output(hidden.script, env) == output(script, {})


@pytest.mark.parametrize(
    "script",
    [
        "mysql -p shop",
        "PASSWORD=$(cat f) x",
        'x --password="$P"',
        "PASSWORD_FILE=/f x",
        "mkdir -p /a",
        "PWD=/ x",
        "PASS=0",
        "ssh h 'TOKEN=$T x'",
    ],
)
def test_what_is_no_password_stays(script):
    assert Conversion().secrets.hide_in_script(script, HERE).script == script


@pytest.mark.parametrize("script", ["cat <<'END'\npassword=hunter22\nEND", "#!/usr/bin/python3\npassword='hunter22'"])
def test_a_password_that_no_variable_can_replace_is_taken_out_all_the_same(script):
    hidden = Conversion().secrets.hide_in_script(script, HERE)
    assert not hidden.is_exact
    assert "hunter22" not in hidden.script


def test_passwords_are_masked_in_all_that_is_written():
    conversion = Conversion()
    draft = with_workflow(conversion, description="It logs in with hunter22")
    draft.body["jobs"]["load"]["env"] = {"PW": conversion.secrets.add("db-pw", "hunter22", HERE)}
    draft.excerpt = "pw hunter22"
    draft.comment("mysql -pformer99")
    draft.todo(HERE, "Cannot read hunter22.")
    imported = finish(conversion)
    everything = "".join([*saving.contents_of(imported).values(), imported.files[0].excerpt])
    assert "hunter22" not in everything
    assert "former99" not in everything
    assert "ORCHMON_SECRET_DB_PW" in everything


def test_enabled_false_sets_the_state_of_a_new_workflow_only(db):
    def apply(**body):
        with_workflow(conversion := Conversion(), **body)
        (applied,) = definitions.apply([finish(conversion).files[0].document], admin)
        return Workflow.objects.get().enabled, "".join(applied.notes)[:15]

    admin = Principal("ann", Role.ADMIN)
    assert apply(enabled=False) == (False, "")
    assert apply() == (False, "a stays disable")
    workflows.enable("a", admin)
    assert apply(enabled=False) == (True, "a stays enabled")
    assert apply(enabled=False, description="Edited") == (True, "")
    definitions.remove("a", admin)
    assert apply(enabled=False, description="Edited") == (False, "")
