"""The product runs on what it declares, without the packages that the development tools bring along."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LOAD = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))  # importing one of these now fails
import console.wsgi, console.urls, console.checkup, console.serve.web, orchestration.worker.bootsteps
import gunicorn.workers.gthread, kombu.transport.memory, kombu.transport.pyamqp, kombu.transport.redis, psycopg
"""


def brought_by(lines, extras=()):
    for each in map(Requirement, lines):
        if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ["", *extras]):
            yield canonicalize_name(each.name)
            yield from brought_by(metadata.requires(each.name) or [], each.extras)


def test_a_plain_installation_has_all_that_the_servers_import(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    installed = {project["name"], *brought_by(project["dependencies"])}
    owners = metadata.packages_distributions()
    absent = [module for module, names in owners.items() if installed.isdisjoint(map(canonicalize_name, names))]
    environment = os.environ | {"ORCHMON_HOME": str(tmp_path), "DJANGO_SETTINGS_MODULE": "console.settings"}
    done = subprocess.run(
        [sys.executable, "-c", LOAD, *absent], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
