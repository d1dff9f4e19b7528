"""An export in the shape that JS7's inventory has, with every key that it writes by default."""

from datetime import UTC, datetime

YEAR = datetime.now(UTC).year + 1
BY_DATE = "replaceAll($js7OrderId, '^#([0-9]{4}-[0-9]{2}-[0-9]{2})#.*$', '$1')"
HOLIDAYS = [f"{YEAR}-{day}" for day in ("01-01", "03-01", "04-30", "05-01", "10-03", "12-24", "12-25", "12-26")]


def job(script, env=None, codes=None, **keys):
    executable = {"TYPE": "ShellScriptExecutable", "script": script, "env": env, "v1Compatible": False}
    return {
        "agentName": "local",
        "withSubagentClusterIdExpr": False,
        "executable": executable | {"returnCodeMeaning": codes},
        "skipIfNoAdmissionForOrderDay": False,
        "parallelism": 1,
        "graceTimeout": 1,
        "failOnErrWritten": False,
        "warnOnErrWritten": False,
        "criticality": "NORMAL",
        "isNotRestartable": False,
        **keys,
    }


def run(name, label=None, **arguments):
    return {"TYPE": "Execute.Named", "jobName": name, "label": label or name, "defaultArguments": arguments}


def block(*instructions):
    return {"instructions": list(instructions)}


def workflow(*instructions, jobs=None, parameters=None, **keys):
    preparation = {"parameters": parameters, "allowUndeclared": False}
    body = {"version": "1.7.2", "timeZone": "Europe/Berlin", "orderPreparation": preparation, **block(*instructions)}
    return body | {"jobs": jobs or {"work": job("true")}, **keys}


def at(time, when_holiday="SUPPRESS"):
    return {"singleStart": time, "whenHoliday": when_holiday}


def schedule(name, calendar, *periods, restriction=None, holidays=(), orders=(), **keys):
    assigned = {"calendarName": calendar, "timeZone": "Europe/Berlin", "periods": periods, "includes": restriction}
    return {
        "version": "1.7.2",
        "workflowNames": [name],
        "submitOrderToControllerWhenPlanned": True,
        "planOrderAutomatically": True,
        "calendars": [assigned | keys],
        "nonWorkingDayCalendars": [{"calendarName": each} for each in holidays],
        "orderParameterisations": [{"orderName": "order", "variables": each, "positions": {}} for each in orders],
    }


def calendar(includes, excludes=None, kind="WORKINGDAYSCALENDAR", **keys):
    return {"version": "1.7.2", "type": kind, "includes": includes, "excludes": excludes, **keys}


def retry(*instructions, tries=3, delays=(0,)):
    catch = block({"TYPE": "Retry"})
    return {"TYPE": "Try", "try": block(*instructions), "catch": catch, "maxTries": tries, "retryDelays": delays}


def when(predicate, *instructions, otherwise=()):
    return {"TYPE": "If", "predicate": predicate, "then": block(*instructions), "else": block(*otherwise)}


def weekly(weekdays, hour, hours):
    begins = ((day * 24 + hour) * 3600 for day in weekdays)
    return {"periods": [{"TYPE": "WeekdayPeriod", "secondOfWeek": each, "duration": hours * 3600} for each in begins]}


CALENDARS = {
    "Calendars/AnyDay.calendar": calendar({"weekdays": [{"days": [0, 1, 2, 3, 4, 5, 6]}]}),
    "Calendars/Weekdays.calendar": calendar({"weekdays": [{"days": [1, 2, 3, 4, 5]}]}),
    "Calendars/BankDays.calendar": calendar({"weekdays": [{"days": [1, 2, 3, 4, 5]}]}, {"dates": HOLIDAYS}),
    "Calendars/Holidays.calendar": calendar(
        {"holidays": [{"nationalCalendar": "DE", "dates": HOLIDAYS}]}, kind="NONWORKINGDAYSCALENDAR"
    ),
    "Calendars/Weekends.calendar": calendar({"weekdays": [{"days": [6, 7]}]}, kind="NONWORKINGDAYSCALENDAR"),
}
SHOPS = {"type": "List", "listParameters": {"shop": {"type": "String"}, "till": {"type": "Number"}}}

EXPORT = CALENDARS | {
    "Defaults/Default.jobresource": {
        "env": {
            "JS7_WORKFLOW_NAME": "$js7WorkflowPath",
            "JS7_JOB_NAME": "$js7JobName",
            "JS7_ORDER_ID": "$js7OrderId",
            "JS7_JOBSTART_YEAR": "now(format='yyyy')",
            "JS7_SCHEDULED_DATE": "scheduledOrEmpty(format='yyyy-MM-dd HH:mm:ssZ')",
        }
    },
    "Defaults/Database.jobresource": {
        "arguments": {"host": '"db.example.com"', "dbPassword": "'tr0ub4dor-and-3'"},
        "env": {"DB_HOST": "$host", "SFTP": "$dbPassword"},
    },
    "Defaults/Greeting.includescript": {"script": 'echo "hello <who>"'},
    "Bank/Ledger.lock": {"limit": 2, "title": "Sessions on the ledger"},
    "Bank/Loaded.noticeboard": {
        "postOrderToNoticeId": BY_DATE,
        "expectOrderToNoticeId": BY_DATE,
        "endOfLife": "$js7EpochMilli + 1 * 24 * 60 * 60 * 1000",
    },
    "Bank/Load.workflow": workflow(
        retry(run("fetch"), delays=[0, 0]),
        run("count"),
        when("$rows.toNumber > 10 && $region != 'apac'", run("say", "many", text='"many: $rows"')),
        when("!$dryRun", run("say", "done", text="'done in ' ++ $region"), otherwise=[{"TYPE": "Finish"}]),
        {"TYPE": "PostNotices", "noticeBoardNames": ["Loaded"]},
        {"TYPE": "AddOrder", "workflowName": "Notify", "arguments": {"text": "$region ++ ' $(x) `y`'"}},
        title="Loads the day's bookings",
        jobResourceNames=["Default"],
        parameters={"region": {"type": "String", "default": '"emea"'}, "dryRun": {"type": "Boolean", "default": False}},
        jobs={
            "fetch": job("false\necho try $TRY\ntest $TRY = 2", {"TRY": "$js7TryCount"}, timeout=600),
            "count": job('#!/bin/bash\necho "rows=$((6 * 7))" >> $JS7_RETURN_VALUES\nexit 4', codes={"success": "0,4"}),
            "say": job('echo "$JS7_JOB_NAME: $TEXT"', {"TEXT": "$text"}, title="Says a word", warnIfLonger="50%"),
        },
    ),
    "Bank/Load.schedule": schedule(
        "Load", "BankDays", at("18:30:00"), orders=[{"region": "emea"}, {"region": "apac", "dryRun": True}]
    ),
    "Bank/Notify.workflow": workflow(
        run("send"), parameters={"text": {"type": "String"}}, jobs={"send": job('echo "$TEXT"', {"TEXT": "$text"})}
    ),
    "Bank/Close.workflow": workflow(
        {"TYPE": "ExpectNotices", "noticeBoardNames": "'Loaded'", "whenNotAnnounced": "Wait"},
        {"TYPE": "Lock", "demands": [{"lockName": "Ledger"}], "lockedWorkflow": block(run("book"))},
        {
            "TYPE": "Fork",
            "joinIfFailed": False,
            "branches": [
                {"id": "sums", "workflow": block(run("sum")) | {"result": {"total": "$total"}}},
                {"id": "rest", "workflow": block({"TYPE": "Sleep", "duration": "1 * 1"})},
            ],
        },
        {
            "TYPE": "Try",
            "try": block(run("check")),
            "catch": block(
                {
                    "TYPE": "CaseWhen",
                    "cases": [
                        {"predicate": "$returnCode in [1, 2]", "then": block({"TYPE": "Fail", "message": "'Wrong'"})},
                        {"predicate": "$returnCode == 3", "then": block(run("report"))},
                    ],
                    "else": block({"TYPE": "Finish", "message": "Gave up", "unsuccessful": True}),
                }
            ),
        },
        jobs={
            "book": job(
                '##!include Greeting --replace="<who>","ledger"\necho $DB_HOST ${#SFTP}', jobResourceNames=["Database"]
            ),
            "sum": job('printf "total=%s\\n" 17 | tee -a "$JS7_RETURN_VALUES"'),
            "check": job("exit 3", notification={"types": ["ERROR"], "mail": {"to": "ops@example.com"}}),
            "report": job('echo "$TOTAL $ON $YEAR"', {"TOTAL": "$total", "ON": BY_DATE, "YEAR": "now('yyyy') ++ '!'"}),
        },
    ),
    "Bank/Close.schedule": schedule(
        "Close", "Weekdays", at("22:00:00"), restriction={"ultimos": [{"days": [1]}]}, holidays=["Holidays"]
    ),
    "Shops/Count.workflow": workflow(
        {"TYPE": "ForkList", "children": "shops", "childToId": "shop", "workflow": block(run("count"))},
        parameters={"shops": SHOPS},
        jobs={"count": job('echo "$SHOP/$TILL"', {"SHOP": "$shop", "TILL": "$till"}, parallelism=4)},
    ),
    "Shops/Count.schedule": schedule(
        "Count",
        "AnyDay",
        at("23:00:00"),
        orders=[{"shops": [{"shop": "New York", "till": 1}, {"shop": "Oslo", "till": 2}]}],
    ),
    "Shops/Orders.workflow": workflow(
        run("import"),
        {"TYPE": "Options", "stopOnFailure": True, "block": block(run("archive"))},
        parameters={"file": {"type": "String"}},
        jobs={"import": job('cat "$FILE"', {"FILE": "$file"}), "archive": job('rm "$FILE"', {"FILE": "$file"})},
    ),
    "Shops/Orders.fileordersource": {
        "workflowName": "Orders",
        "agentName": "local",
        "directoryExpr": '"/srv/in"',
        "pattern": r"order_\d+\.xml",
        "timeZone": "Europe/Berlin",
        "delay": 2,
    },
    "Shops/Poll.workflow": workflow(
        {
            "TYPE": "Cycle",
            "schedule": {
                "schemes": [
                    {"admissionTimeScheme": weekly(range(5), 8, 10), "repeat": {"TYPE": "Ticking", "interval": 900}}
                ]
            },
            "cycleWorkflow": block(run("work")),
        }
    ),
    "Shops/Poll.schedule": schedule("Poll", "AnyDay", at("06:00:00")),
    "Shops/Pay.workflow": workflow(
        {"TYPE": "Segment", "label": "Preparation", "block": block(run("list"))},
        {"TYPE": "Prompt", "question": '"Pay $amount?"'},
        run("pay"),
        parameters={"amount": {"type": "Number", "default": 0}},
        jobs={
            "list": job("true", admissionTimeScheme=weekly([0], 0, 24), skipIfNoAdmissionForOrderDay=True),
            "pay": job("true", admissionTimeScheme=weekly(range(5), 9, 8)),
        },
    ),
}
