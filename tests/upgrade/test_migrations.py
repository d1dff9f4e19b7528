import hashlib
import json
from pathlib import Path

import pytest
from django.core.management import call_command

from tests.upgrade.recordings import RELEASES

ROOT = Path(__file__).parents[2]


def test_no_migration_is_missing(db):
    call_command("makemigrations", "--check", "--dry-run")


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda release: release.name)
def test_released_migrations_are_unchanged(release):
    released = json.loads((release / "migrations.json").read_text())
    assert released
    assert {name: hashlib.sha256((ROOT / name).read_bytes()).hexdigest() for name in released} == released
