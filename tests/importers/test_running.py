"""Imported workflows, run by a worker."""

import io
import os
import pwd
import zipfile

import pytest

from tests.support.flows import Order
from tests.support.waiting import until

from .js7_export import EXPORT
from .support import js7_files

HOME = pwd.getpwuid(os.getuid()).pw_dir
VARIABLES = r"""
A = 'two words'
B=  plain with  spaces
C="quoted trailing  "
D=$HOME/bin:$A
E=a # not a comment
F=""
G='it"s'
H=~/x
"I" = 5
J="'nested'"
K=back\slash 50% a\%b
L=a"b"
M=" lead"
"""
# Each command comes with what it printed under Debian's cron 3.0pl1-162.
UNDER_CRON = {
    "pwd; echo $SHELL ${PATH#*:} -=$-; cat": f"{HOME}\n/bin/sh /usr/bin:/bin -=\n",
    "env | grep '^[A-M]=' | sort": "A=two words\nB=plain with  spaces\nC=quoted trailing\nD=$HOME/bin:$A\n"
    'E=a # not a comment\nF=\nG=it"s\nH=~/x\nI=5\nJ=nested\nK=back\\slash 50% a\\%b\nL=a"b"\nM= lead\n',
    r'false; echo "$A" 100\%; cat%first%second': "two words 100%\nfirst\nsecond\n",
    "cat%ends with newline%": "ends with newline\n",
    "cat%a\\%b \\\\ c\\d $HOME `id` 'q' \\\\%next\\": "a%b \\\\ c\\d $HOME `id` 'q' \\%next\\\n",
    r"""printf '\%s\n' 'a\\b' 'c\d' 'e\\\%f' "g\\\\h" # comment""": "a\\b\nc\\d\ne\\%f\ng\\h\n",
    "cat; echo end%": "end\n",
    r"cat; echo 'x'\\%in": "in\nx\\\n",
    "cat%%%x  ": "\n\nx  \n",
    'read a; read b; echo "$b $a" # note%one%two': "two one\n",
    "false | true; echo $?; echo $UNSET.; echo a\\": "0\n.\na\\\n",
}
WITH_BASH = "HOME=/tmp\nSHELL=/bin/bash\n@yearly pwd; echo $HOME $SHELL ${BASH_VERSION:+bash}; false; echo on\n"
NOT_CODE = "@yearly cat%END_OF_STDIN%echo code\n@yearly #!/bin/echo code\n"


@pytest.fixture(scope="module")
def system(installation):
    """What a script does is the same on both databases."""
    with installation("embedded", ORCHMON_SECRET_DBPASSWORD="tr0ub4dor-and-3") as running:
        yield running


def submit(system, name, **keys):
    return Order(system, system.api("/orders", {"workflow": name, **keys})["id"])


def logs_of(order):
    return [order.log(index) for index in range(len(order.runs()))]


def test_a_crontab_line_prints_what_it_did_under_cron(system, tmp_path):
    text = VARIABLES + "".join(f"@yearly {line}\n" for line in UNDER_CRON) + NOT_CODE + WITH_BASH
    system.command(
        "import", "crontab", "-", "--timezone", "UTC", "--folder", "cron", "--out", str(tmp_path), stdin=text
    )
    system.command("apply", str(tmp_path))
    files = sorted(tmp_path.glob("cron/*.yaml"))
    orders = [submit(system, f"cron/{path.stem}") for path in files]
    assert {order.rest() for order in orders} == {"finished successful"}
    expected = [*UNDER_CRON.values(), "END_OF_STDIN\necho code\n", "", "/tmp\n/tmp /bin/bash bash\non\n"]
    assert sorted(order.log() for order in orders) == sorted(expected)


def test_a_js7_export_runs(system, tmp_path):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in {**js7_files(EXPORT), "meta_inf": b"{}"}.items():
            archive.writestr(name, content)
    (tmp_path / "export.zip").write_bytes(data.getvalue())
    system.command("import", "js7", str(tmp_path / "export.zip"), "--out", str(tmp_path / "out"))
    system.command("apply", str(tmp_path / "out"))

    close = submit(system, "Bank/Close", order_date="2027-03-01").reaches("waiting")
    load = submit(system, "Bank/Load", order_date="2027-03-01")
    count = submit(system, "Shops/Count", variables={"shops": "New York\t1\nOslo\t2"})
    pay = submit(system, "Shops/Pay", order_date="2027-03-02")
    assert (load.rest(), close.rest(), count.rest()) == ("finished successful",) * 3
    assert logs_of(load)[:5] == ["try 1\n", "try 2\n", "", "say: many: 42\n", "say: done in emea\n"]
    (notify,) = system.items("/orders?workflow=Bank/Notify")
    assert Order(system, notify["id"]).reaches("finished").log() == "emea $(x) `y`\n"
    booked, *_, reported = logs_of(close)
    assert (booked, reported[:14], reported[-2:]) == ("hello ledger\ndb.example.com 15\n", "17 2027-03-01 ", "!\n")
    assert sorted(Order(system, child).log() for child in count.get()["children"]) == ["New York/1\n", "Oslo/2\n"]
    until(lambda: "Pay 0?" in pay.history(), "the question")
    assert pay.states() == [("find-weekday", "succ")]
