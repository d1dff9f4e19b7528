"""Imported job streams, run by a worker."""

from tests.support.flows import Order
from tests.support.waiting import until


def test_two_streams_run_as_in_hcl(flow):
    trace = flow.folder / "trace"
    (flow.folder / "export.txt").write_text(f"""
$PARM
TRACE "{trace}"
FOLDER "{flow.folder}"
$JOBS
MEND DOCOMMAND "echo M >> ^TRACE^; touch ^FOLDER^/mended"
LOAD DOCOMMAND "false; echo L >> ^TRACE^; test -f ^FOLDER^/mended && exit 4"
 SUCCOUTPUTCOND FULL "RC=0" SUCCOUTPUTCOND EMPTY "RC=4" RECOVERY RERUN AFTER MEND
SCHEDULE UP ON RUNCYCLE RC1 VALIDFROM 01/01/2300 "FREQ=DAILY;"
LIMIT 1 NEEDS DB OPENS "^FOLDER^/input"(notempty)
:
LOAD
IF_FULL DOCOMMAND "echo F >> ^TRACE^" FOLLOWS LOAD IF FULL
LAST DOCOMMAND "echo Z >> ^TRACE^; exit 1" RECOVERY CONTINUE FOLLOWS LOAD
IF_EMPTY DOCOMMAND "echo E >> ^TRACE^" FOLLOWS LOAD IF EMPTY PRIORITY HI
END
SCHEDULE DOWN OPENS "^FOLDER^/go" :
AFTERWARDS DOCOMMAND "echo D >> ^TRACE^" FOLLOWS UP.LAST
END
""")
    (flow.folder / "input").write_text("x")
    system, out = flow.system, str(flow.folder / "out")
    options = ["--timezone", "UTC", "--folder", flow.name, "--out", out]
    system.command("import", "hcl", str(flow.folder / "export.txt"), *options)
    system.command("apply", out)
    up, down = (
        Order(system, system.api("/orders", {"workflow": f"{flow.name}/{name}"})["id"]) for name in ("UP", "DOWN")
    )
    (flow.folder / "go").touch()
    assert (up.rest(), down.rest(), flow.ran) == ("finished successful", "finished successful", "LMLEZD")


def test_a_job_repeats_and_another_is_left_out(flow):
    members = {"A": {"repeat_every": "1s"}, "B": {"wait": {"event": "never"}, "latest_start": "1s", "if_late": "skip"}}
    order = flow.start([{"stream": members | {"C": {"follows": ["A", "B"]}}}])
    until(lambda: flow.ran.count("A") > 1 and "C" in flow.ran, "a repeat, and the follower")
    order.do("cancel")
    assert (order.rest(), flow.ran.count("C"), "B" in flow.ran) == ("cancelled failed", 1, False)
