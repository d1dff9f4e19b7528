"""Archives that are refused, the command's messages, and a quick fuzz run. FUZZ_SEEDS=5000 makes that a long one."""

import io
import json
import os
import random
import tarfile
import zipfile

import pytest
from click.testing import CliRunner

from console.cli import cli
from importers import Conversion, finish, js7, saving

from .js7_export import EXPORT, run, workflow
from .support import from_crontab, from_js7

SEEDS = range(int(os.environ.get("FUZZ_SEEDS", "40")))
ENTRY = json.dumps(workflow(run("work"))).encode()
ODD_TEXTS = [
    *("", " ", "../..", "/", ".", "#", "$", "${", "'", '"', "\\", "%", "\n", "\t", "\x1b", "\u2028", "é" * 300, "-"),
    *("$(x)", "$x.y", "((((", "1 / 0", "9" * 5000, "24:00:00", "00:00:01", "9999-12-31", "0001-01-01", "a: b", "*"),
    *("Try", "Retry", "Cycle", "ForkList", "Map", "List", "DAILY", "password=x", "--- ", "null", "now('yyyy-MM-dd''')"),
]
ODD_VALUES = [None, True, 0, -1, 7, 1.5, 10**11, 10**30, [], {}, [[]], [{}], [1], {"a": {}}, *ODD_TEXTS]


def as_zip(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def as_tar(files, kind=tarfile.REGTYPE):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.type = len(content), kind
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def from_file(data, name="export", **options):
    js7.read([js7.File(name, name, data)], conversion := Conversion(), **options)
    return finish(conversion)


@pytest.mark.parametrize("pack", [as_zip, as_tar])
def test_an_archive(pack):
    def refusal(data, **options):
        imported = from_file(data, **options)
        assert not imported.files
        return imported.report.unread[0].message

    good = {"./pay/a.workflow.json": ENTRY, "__MACOSX/pay/._a.workflow.json": b"\0"}
    assert [each.path for each in from_file(pack(good)).files] == ["pay/a.yaml"]
    for name in ("../b.workflow.json", "/b.workflow.json", "a\\..\\..\\b.txt", "C:/b.workflow.json"):
        assert "leaves its folder" in refusal(pack(good | {name: ENTRY}))
    assert "more than 1 MB" in refusal(pack(good | {"zeros": bytes(2**20)}), most_bytes=2**20)
    assert "damaged" in refusal(pack(good)[:-30])


def test_archives_share_the_limit():
    files = [js7.File(name, name, as_zip({"zeros": bytes(600_000)})) for name in "ab"]
    js7.read(files, conversion := Conversion(), most_bytes=2**20)
    assert [remark.place.file for remark in conversion.remarks] == ["b"]


def test_an_archive_with_a_link_is_refused():
    assert "no plain file" in from_file(as_tar({"a.workflow.json": b""}, tarfile.SYMTYPE)).report.unread[0].message


@pytest.mark.parametrize(
    ("data", "line", "message"),
    [
        (b'{\n"a": 1,\n}', 3, "not valid JSON"),
        (b'{\n"title": "\xe9"}', 2, "not UTF-8"),
        (b'{"jobs":\n {"a": 1, "a": 2}}', 2, "keys twice"),
        (b'{"title": "\\ud800"}', 1, "surrogate"),
        (b'{"a":' * 200, 1, "nested"),
        (b"[" * 100_000, 1, "nested"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_is_reported_with_its_line(data, line, message):
    (remark,) = from_file(data, "a.workflow.json").report.unread
    assert (remark.place.line, message in remark.message) == (line, True)


def test_the_command(tmp_path):
    def command(*words):
        done = CliRunner().invoke(cli, ["import", *map(str, words), "--out", str(tmp_path / "out")])
        return done.exit_code, done.output

    (tab := tmp_path / "tab").write_bytes(b"# caf\xe9\r\n@daily work\r\n")
    crontab = ("crontab", tab, "--timezone", "UTC")
    code, output = command(*crontab)
    assert (code, "tab:1: This is not UTF-8" in output, (tmp_path / "out").exists()) == (1, True, False)
    assert command(*crontab, "--encoding", "latin-1")[0] == 0
    assert "description: café\n" in (tmp_path / "out/work.yaml").read_text()
    assert "work.yaml exists" in command(*crontab, "--encoding", "latin-1")[1]
    assert "is an abbreviation" in command("crontab", tab, "--timezone", "CEST")[1]

    (tmp_path / "export/pay").mkdir(parents=True)
    (tmp_path / "export/pay/a.workflow.json").write_bytes(ENTRY)
    (tmp_path / "export/pay/b.workflow.json").write_bytes(b"{")
    code, output = command("js7", tmp_path / "export", "--overwrite")
    assert (code, "b.workflow.json:1: This is not valid JSON" in output) == (1, True)
    assert (tmp_path / "out/pay/a.yaml").exists()


def check_paths(imported):
    for path in saving.contents_of(imported):
        assert not any(part.startswith(".") or not part for part in path.split("/"))


def slots_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots_in(value[key])


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_a_damaged_js7_export_gives_no_traceback(seed):
    chance, entries = random.Random(seed), json.loads(json.dumps(EXPORT))
    slots = [slot for entry in entries.values() for slot in slots_in(entry)]
    for holder, key in chance.sample(slots, 25):
        other, other_key = chance.choice(slots)
        is_text = isinstance(holder[key], str)
        changed = holder[key] + chance.choice(ODD_TEXTS) if is_text else other[other_key]
        holder[key] = json.loads(
            json.dumps(chance.choice([changed, chance.choice(ODD_TEXTS if is_text else ODD_VALUES)]))
        )
    check_paths(from_js7(entries, folder=chance.choice(["", *ODD_TEXTS])))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_crontab_gives_no_traceback(seed):
    chance = random.Random(seed)
    text = "# Note\nMAILTO=a@b.c\nSHELL=/bin/sh\nHOME=/x\nCRON_TZ=UTC\n"
    text += "*/5 1-3 1,2 jan mon ann ./a.sh --token=x%in\n@daily b x\n"
    for _ in range(chance.randint(1, 6)):
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(ODD_TEXTS) + text[at + chance.randint(0, 3) :]
    check_paths(from_crontab(text, system=chance.random() < 0.3))
