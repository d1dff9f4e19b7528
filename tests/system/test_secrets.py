"""Secrets in running jobs: active variables that are secret, and data that holds a secret."""

import subprocess
import sys

from orchestration.hidden_text import MASK


def stored_text(system):
    """Returns all that the database holds about runs and orders."""
    script = (
        "from orchestration.models import Order, Run, Variables\n"
        "print([list(model.objects.values_list()) for model in (Order, Run, Variables)])"
    )
    environment = system.env | {"DJANGO_SETTINGS_MODULE": "console.settings"}
    return subprocess.check_output([sys.executable, "-m", "django", "shell", "-c", script], env=environment, text=True)


def test_a_secret_active_variable_is_masked_never_stored_and_taken_anew(flow):
    fetch = f'set -x; cd {flow.folder}; echo . >> fetches; echo "t0ken-$(grep -c . fetches)"'
    env = {"TOKEN": {"secret": True, "from": fetch}, "HEADER": {"from": 'echo "Bearer $TOKEN"'}}
    job = flow.job("A", 1, then='echo "$HEADER" | tee -a got', env=env)
    order = flow.start(["A"], {"A": job}).reaches("failed")
    assert order.do("resume").rest() == "failed"
    assert flow.lines("got") == ["Bearer t0ken-1", "Bearer t0ken-2"]
    assert f"+ echo {MASK}\n" in order.log()
    assert order.log().endswith(f"Bearer {MASK}\n")
    stored = stored_text(flow.system)
    assert ("t0ken" in stored, "HEADER" in stored, "TOKEN" in stored) == (False, False, False)
