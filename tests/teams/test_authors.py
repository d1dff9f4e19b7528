"""What an author may apply, and what the teams allow every workflow."""

import pytest

from orchestration import language
from orchestration.language import Faults
from orchestration.models import Rule, Version, Workflow
from orchestration.models.teams import owner_of_version, teams_in_force
from orchestration.operations import definitions
from orchestration.operations.deploying import deploy
from orchestration.principal import SYSTEM
from orchestration.refusals import Forbidden, Invalid, NotFound, WrongState
from tests.teams.conftest import TEAMS, apply_as, person

PAYMENTS = TEAMS.split("---")[0]


def workflow(name="pay/new", job="{run: x}", steps="[a]", more=""):
    return f"workflow: {name}\njobs: {{a: {job}}}\nsteps: {steps}\n{more}"


def in_force(table=Workflow):
    return set(table.objects.filter(retired=False).values_list("name", flat=True))


def owner(name, number):
    team = owner_of_version(Version.objects.get(kind="workflow", name=name, number=number).team, name, teams_in_force())
    return team and team.run_as


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("team: t", "'workflows' is missing"),
        ("team: t\nworkflows: a\nauthors: b\nrun_as: c", "line 3: authors can run code"),
        ("team: t\nworkflows: a\nauthors: b\nworkstations: c", "line 3: authors can run code"),
        ("team: t\nworkflows: a\nrun_as: root\nworkstations: c", "line 3: 'root' can read all secrets"),
        ("team: t\nworkflows: a\nrun_as: b", "line 3: a team with run_as needs the workstations"),
    ],
)
def test_a_team_with_authors_must_be_confined(text, fault):
    with pytest.raises(Faults, match=fault):
        language.read(text)


def test_an_author_uses_all_that_the_team_lists(teams):
    job = "{run: x, user: payrun, needs: gateway, env: {A: {secret: SWIFT}}, recovery: {after: pay/send/send}}"
    steps = "[a, {call: pay/send}, {post: pay-done}, {wait: [{event: pay-go}, {workflow: hr/salaries}]}]"
    apply_as("ci", workflow(job=job, steps=steps, more="trigger: {webhook: bank, secret: SWIFT}"))
    assert Workflow.objects.get(name="pay/new").version.team == "payments"
    definitions.remove("pay/new", person("ci"))
    assert "pay/new" not in in_force()


BEYOND_THE_TEAM = {
    "workstation 'hq'": workflow(more="workstation: hq"),
    "workstation 'hq1'": workflow(job="{run: x, workstation: hq1}"),
    "workstation 'hq2'": workflow(job="{run: x, recovery: {after: 'hq2#a'}}"),
    "workstation 'hq3'": workflow(steps="[{wait: {command: x, workstation: hq3}}]"),
    "workstation 'hq4'": workflow(steps="[{stream: {a: {wait: {file: /x, workstation: hq4}}}}]"),
    "workstation 'hq5'": workflow(more="trigger: {file: /x, workstation: hq5}"),
    "run as payrun": workflow(job="{run: x, user: root}"),
    "secret LDAP": workflow(job="{run: x, env: {A: {secret: LDAP}}}"),
    "secret FREE": workflow(more="trigger: {webhook: bank, secret: FREE}"),
    "webhook 'other'": workflow(more="trigger: {webhook: other, secret: SWIFT}"),
    "event 'go'": workflow(steps="[{try: [{post: go}], catch: []}]"),
    "event 'gone'": workflow(steps="[{wait: {event: gone}}]"),
    "resource 'archive'": workflow(steps="[{needs: archive, steps: [a]}]"),
    "cannot call hr/salaries": workflow(steps="[{fork: {left: [{call: hr/salaries}], right: [a]}}]"),
    "cannot borrow": workflow(job="{run: x, recovery: {after: hr/salaries/compute}}"),
    "workstation 'hq6'": "restart_rule: r\nteam: payments\nmatch: {text: x}\nprobe: x\nworkstation: hq6",
}


def test_nobody_takes_a_confined_team_beyond_its_lists(teams):
    for fault, text in BEYOND_THE_TEAM.items():
        for who in (person("ci"), SYSTEM):
            with pytest.raises(Faults, match=f"line .*{fault}"):
                definitions.apply(language.read(text), who)
    assert in_force() == {"hr/salaries", "pay/send"}


def test_an_author_applies_nothing_but_the_teams_workflows_and_rules(teams):
    teams.apply("restart_rule: theirs\nmatch: {text: x}")
    others = ["calendar: c\ntimezone: UTC", "resource: gateway\ncapacity: 9", "notifications: general", PAYMENTS]
    for text in [*others, workflow("hr/salaries"), workflow("new"), "restart_rule: theirs\nmatch: {text: y}"]:
        with pytest.raises(Forbidden):
            apply_as("ci", text)
    with pytest.raises(Forbidden):
        apply_as("night-shift", workflow())
    for name, refusal in {
        "hr/salaries": NotFound,
        "theirs": NotFound,
        "payments": NotFound,
        "gateway": Forbidden,
    }.items():
        with pytest.raises(refusal):
            definitions.remove(name, person("ci"))


def test_an_author_who_was_just_taken_off_the_team_is_refused(teams):
    before = person("ci")
    teams.apply(PAYMENTS.replace("[ci]", "[other]"))
    with pytest.raises(Forbidden):
        definitions.apply(language.read(workflow()), before)


def test_a_listed_secret_is_refused_to_other_workflows_and_to_those_that_borrow_its_job(teams):
    with_secret = "{run: x, env: {A: {secret: LDAP}}}"
    teams.apply(workflow("hr/sync", with_secret))
    teams.apply(workflow("free", "{run: x, recovery: {after: hr/salaries/compute}}"))
    for job in (with_secret, "{run: x, recovery: {after: hr/sync/a}}"):
        with pytest.raises(Faults, match="LDAP belongs to a team"):
            teams.apply(workflow("free", job))
    with pytest.raises(WrongState, match=r"free \(in the recovery job"):
        teams.apply(f"workflow: hr/salaries\njobs: {{compute: {with_secret}}}\nsteps: [compute]")
    with pytest.raises(Faults, match="whose jobs no other workflow can borrow"):
        teams.apply(workflow("free", "{run: x, recovery: {after: pay/send/send}}"))


def test_a_change_of_a_team_is_checked_against_all_workflows(teams):
    teams.apply(workflow("free", "{run: x, env: {A: {secret: FREE}}}"))
    second = "team: second\nworkflows: ['*/send']\nrun_as: other\nworkstations: default"
    for text, cause in {
        PAYMENTS.replace("[SWIFT]", "[SWIFT, FREE]"): "free .the secret FREE belongs",
        PAYMENTS.replace("default, ", ""): "pay/send .the team payments cannot use the workstation",
        second: "pay/send would belong to 2 teams",
    }.items():
        with pytest.raises(WrongState, match=cause):
            teams.apply(text)
    deploy(language.read(second), SYSTEM, prune=["payments"])
    assert owner("pay/send", 1) == "other"


def test_what_an_author_wrote_stays_confined_until_an_admin_applies_it_outside_the_team(teams):
    apply_as("ci", workflow())
    assert not teams.apply(workflow())[0].changed
    definitions.remove("payments", SYSTEM)
    assert (owner("pay/new", 1), owner("pay/send", 1)) == ("payrun", None)
    assert teams.apply(workflow())[0].changed
    assert (owner("pay/new", 1), owner("pay/new", 2)) == ("payrun", None)


def test_prune_and_renamed_from_reach_only_the_team(teams):
    teams.apply("restart_rule: theirs\nmatch: {text: x}")
    apply_as("ci", "restart_rule: ours\nmatch: {text: x}")
    text = workflow(more="renamed_from: hr/salaries") + "\n---\nrestart_rule: r\nrenamed_from: theirs\nmatch: {text: x}"
    deployed = apply_as("ci", text, prune=["*"])
    assert deployed.removed == [("restart_rule", "ours"), ("workflow", "pay/send")]
    assert (in_force(), in_force(Rule)) == ({"hr/salaries", "pay/new"}, {"theirs", "r"})
    assert deployed.applied[0].notes == ["renamed_from has no effect, since hr/salaries is not in the same team."]
    assert apply_as("ci", workflow("pay/newer", more="renamed_from: pay/new")).applied[0].renamed_from == "pay/new"


def test_a_refusal_names_nothing_that_the_author_may_not_view(teams):
    teams.apply(
        workflow("hr/report", steps="[{wait: {workflow: pay/send}}]", more="trigger: {webhook: bank, secret: X}")
    )
    teams.apply("calendar: hr-days\ntimezone: UTC")
    attempts = [
        lambda: definitions.remove("pay/send", person("ci")),
        lambda: apply_as("ci", workflow(more="trigger: {webhook: bank, secret: SWIFT}")),
        lambda: apply_as("ci", workflow(steps="[{wait: {workflow: hr/salaries, job: comput}}]")),
        lambda: apply_as("ci", workflow("pay/send", steps="[{wait: {workflow: hr/report}}]")),
        lambda: apply_as("ci", workflow(more="calendar: hr_days")),
    ]
    for attempt in attempts:
        with pytest.raises((Faults, WrongState, Invalid)) as refusal:
            attempt()
        assert not any(word in str(refusal.value) for word in ("hr/", "compute", "hr-days")), refusal.value


def test_a_rule_stays_in_its_team(teams):
    def team_after(who, keys=""):
        definitions.apply(language.read(f"restart_rule: r\nmatch: {{text: x}}\n{keys}"), who)
        return Rule.objects.get().version.team

    assert [team_after(person("ci")), team_after(SYSTEM, "limit: 3")] == ["payments", "payments"]
    with pytest.raises(WrongState, match="the restart rule r belongs to payments"):
        definitions.remove("payments", SYSTEM)
    with pytest.raises(Faults, match="unknown team 'staff'; expected payments"):
        team_after(person("ci"), "team: staff")
    assert [team_after(SYSTEM, "team: staff"), team_after(SYSTEM)] == ["staff", ""]


def test_an_author_of_two_teams_says_whose_rule_it_is(teams):
    cards = "team: cards\nworkflows: cards/*\nauthors: ci\nworkstations: default\nrun_as: "
    with pytest.raises(Faults, match="the team payments runs as payrun on the same workstation"):
        teams.apply(f"{cards}payrun")
    teams.apply(f"{cards}cardrun")
    with pytest.raises(Faults, match="with the key team: cards or payments"):
        apply_as("ci", "restart_rule: r\nmatch: {text: x}")
    apply_as("ci", "restart_rule: r\nmatch: {workflow: cards/*}")
    assert Rule.objects.get().version.team == "cards"
