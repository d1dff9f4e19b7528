"""Which files match a pattern, and which have settled."""

import glob
import os

import pytest

from orchestration.worker.files import Settling, Unreadable, fixed_folder, matching_files

NAMES = ["a.csv", "b [1].csv", ".hidden.csv", "c.csv.part", "d.tmp", "x/e.csv", "x/y/f.csv", ".git/g.csv"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a.csv", ["a.csv"]),
        ("*", ["a.csv", "b [1].csv"]),
        (glob.escape("b [1].csv"), ["b [1].csv"]),
        (".*", [".hidden.csv"]),
        ("*.part", ["c.csv.part"]),
        ("d.tmp", ["d.tmp"]),
        ("*/*.csv", ["x/e.csv"]),
        ("**/*.csv", ["a.csv", "b [1].csv", "x/e.csv", "x/y/f.csv"]),
        ("x/**", ["x/e.csv", "x/y/f.csv"]),
        ("x", []),
        ("missing/*", []),
    ],
)
def test_what_matches_comes_oldest_first(tmp_path, pattern, expected):
    for age, name in enumerate(NAMES):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (age, age))
    assert [file.path for file in matching_files(f"{tmp_path}/{pattern}")] == [f"{tmp_path}/{n}" for n in expected]


@pytest.mark.parametrize("name", ["*.csv", "a.csv"])
def test_a_folder_that_cannot_be_read_is_not_taken_for_empty(tmp_path, name):
    (tmp_path / "in").symlink_to("in")  # Permissions would not stop a test that runs as root.
    with pytest.raises(Unreadable, match=f"{tmp_path}/in.* cannot be read: Too many levels"):
        matching_files(f"{tmp_path}/in/{name}")


def test_the_fixed_folder_ends_before_the_first_wildcard():
    assert [fixed_folder(each) for each in ("/in/a/x.csv", "/in/a*/x.csv", "/in/a/*")] == ["/in/a", "/in", "/in/a"]


def test_a_file_settles_only_while_it_does_not_change(tmp_path):
    settling, file = Settling(iter([0, 9, 18, 19]).__next__), tmp_path / "a"

    def settled():
        return len(settling.settled(matching_files(str(file)), stable=10))

    file.write_text("1")
    assert settled() == 0
    file.write_text("12")
    assert [settled(), settled(), settled()] == [0, 0, 1]
