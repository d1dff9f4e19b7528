"""The workflows. Every job appends `ITEM JOB RUN WORKSTATION WORD [VALUE]` lines to one file."""

from itertools import count

OK, FAILED = "ok", "failed"
# For each workflow, its stages in turn: the jobs in a stage, and how each job's runs are meant to end.
EXPECTED = {
    "retry": [{"fetch": [OK]}, {"flaky": [FAILED, FAILED, OK]}, {"store": [OK]}],
    "fork": [{"split": [OK]}, {"left": [OK], "right": [FAILED, OK]}, {"join": [OK]}],
    "checkpoint": [{"migrate": [OK]}, {"store": [OK]}],
    "doomed": [{"doom": [FAILED, FAILED]}],
    "long-failover": [{"long": [OK]}, {"store": [OK]}],
    "long-restart": [{"long": [OK]}, {"store": [OK]}],
    "long-stop": [{"long": [OK]}, {"store": [OK]}],
}
SHARES = {"retry": 45, "fork": 40, "checkpoint": 10, "doomed": 5}
IN_EVERY_WAVE = ["long-failover", "long-failover", "long-restart", "long-stop"]
OPERATORS = "ops@example.com"

SCRIPT = """
ulimit -S -f unlimited  # a full disk may be a limit on the worker, which its jobs inherit
say() {{ echo "$item $ORCHMON_JOB $ORCHMON_RUN $ORCHMON_WORKSTATION $*" >> '{records}'; }}
say start ${{ORCHMON_CHECKPOINT:-0}}
{work}
say ok
"""
FAIL_UNTIL = "if [ $try -lt {} ]; then say failed; echo 'no luck' >&2; exit 1; fi"
IN_PARTS = """
part=${{ORCHMON_CHECKPOINT:-0}}
while [ $part -lt 3 ]; do
  sleep {seconds}; part=$((part + 1)); orchmon checkpoint $part; say kept $part; echo "part $part is done"
done"""
# From the side, so that a job shows itself to be alive even while it waits for its worker.
TICKING = "while sleep 0.1; do say tick; done & {}\nkill $!; wait"


def notifications(alerts, shift):
    """New recipients get a new digest window. Otherwise it would double until the verdict had to wait for minutes."""
    mail = {"on": ["error"], "to": [OPERATORS], "cc": [f"shift-{shift}@example.com"], "only_final": True}
    return {"notifications": "general", "mail": mail, "channels": [{"log_file": str(alerts), "on": ["error"]}]}


def workflows(records, long_seconds):
    def job(work="", choice="failover"):
        recovery = {"on_machine_failure": choice, "attempts": 1000}
        return {"run": SCRIPT.format(records=records, work=work), "env": {"try": "$try_count"}, "recovery": recovery}

    def workflow(name, steps, **jobs):
        return {"workflow": f"chaos/{name}", "variables": {"item": {"required": True}}, "jobs": jobs, "steps": steps}

    def retry(name, tries):
        return {"retry": [name], "tries": tries, "delays": ["100ms"]}

    brief, long = IN_PARTS.format(seconds=0), TICKING.format(IN_PARTS.format(seconds=long_seconds / 3))
    flaky, right, doom = (job(FAIL_UNTIL.format(tries)) for tries in (3, 2, 99))
    fork = {"fork": {"one": ["left"], "two": [retry("right", 2)]}}
    return [
        workflow("retry", ["fetch", retry("flaky", 3), "store"], fetch=job(), flaky=flaky, store=job()),
        workflow("fork", ["split", fork, "join"], split=job(), left=job(choice="restart"), right=right, join=job()),
        workflow("checkpoint", ["migrate", "store"], migrate=job(brief), store=job()),
        workflow("doomed", [retry("doom", 2)], doom=doom),
        *(
            workflow(f"long-{choice}", ["long", "store"], long=job(long, choice), store=job())
            for choice in ("failover", "restart", "stop")
        ),
    ]


def waves(chance, orders, number):
    """Lists of items, such as `fork-17`. Each has long jobs, so that every fault finds some running."""
    serial = count(1)
    for wave in range(number):
        size = orders // number + (wave < orders % number)
        kinds = [*IN_EVERY_WAVE, *chance.choices(list(SHARES), list(SHARES.values()), k=size)][:size]
        yield [f"{kind}-{next(serial)}" for kind in kinds]


def kind_of(item):
    return item.rpartition("-")[0]
