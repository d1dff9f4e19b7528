"""Workflows whose jobs write their names to a file, so that what ran is known without asking the product."""

import uuid

from .waiting import PATIENCE, until

AT_REST = ("failed", "suspended", "finished", "cancelled")


class Flow:
    def __init__(self, system, folder):
        self.system, self.folder, self.id = system, folder, uuid.uuid4().hex[:10]
        self.name = f"check/{self.id}"
        (folder / "trace").touch()

    def job(self, name, *codes, then=":", **keys):
        """Runs `then` in the flow's folder, with its run's number in $n. Exits with the next of `codes`."""
        codes = codes or (0,)
        cases = "".join(f"{n}) exit {code};; " for n, code in enumerate(codes[:-1], 1))
        script = f"set +e; cd {self.folder}; echo {name} >> trace; n=$(grep -cx {name} trace)\n{then}\n"
        return {"run": f"{script}case $n in {cases}*) exit {codes[-1]};; esac", **keys}

    def define(self, steps, codes=None, **keys):
        """The jobs are A to H and R. `codes` gives some of them exit codes, or a whole definition."""
        jobs = {name: self.job(name) for name in "ABCDEFGHR"}
        for name, given in (codes or {}).items():
            jobs[name] = given if isinstance(given, dict) else self.job(name, *given)
        return self.system.apply({"workflow": self.name, "jobs": jobs, "steps": steps, **keys})[0]

    def submit(self, **variables):
        return Order(self.system, self.system.api("/orders", {"workflow": self.name, "variables": variables})["id"])

    def start(self, steps, codes=None, **keys):
        self.define(steps, codes, **keys)
        return self.submit()

    def batch(self, variables):
        orders = [{"workflow": self.name, "variables": each} for each in variables]
        return self.system.api("/orders/batch", {"orders": orders})["ids"]

    def count(self, state):
        return self.system.api(f"/orders/counts?workflow={self.name}").get(state, 0)

    def errors(self, query=""):
        return self.system.items(f"/errors?workflow={self.name}{query}")

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    @property
    def ran(self):
        """The names of the jobs that have started, in sequence, such as "ABB"."""
        return "".join(self.lines("trace"))


class Order:
    """One order, seen and acted on through the API."""

    def __init__(self, system, number):
        self.system, self.id = system, number

    def get(self):
        return self.system.api(f"/orders/{self.id}")

    def reaches(self, *states, seconds=PATIENCE):
        until(lambda: self.get()["state"] in states, f"order {self.id} to be {' or '.join(states)}", seconds)
        return self

    def rest(self):
        """Waits until the order stops moving. Returns 'failed', 'finished successful' and so on."""
        order = self.reaches(*AT_REST).get()
        return " ".join(filter(None, (order["state"], order["outcome"])))

    def do(self, action, **options):
        self.system.api(f"/orders/{self.id}/{action}", options)
        return self

    def refuses(self, action, **options):
        return self.system.call(f"/orders/{self.id}/{action}", options)[0] in (409, 422)

    def runs(self):
        return self.system.items(f"/orders/{self.id}/runs")

    def states(self):
        return [(run["job"], run["state"]) for run in self.runs()]

    def log(self, index=-1):
        return self.system.api(f"/runs/{self.runs()[index]['id']}/log")

    def history(self):
        return "\n".join(
            f"{each['actor']}: {each['message']}" for each in self.system.items(f"/orders/{self.id}/events")
        )

    def child(self, branch):
        """Waits for a child of that branch, and returns the newest."""

        def find():
            children = [Order(self.system, number) for number in self.get()["children"]]
            return [child for child in children if child.get()["branch"] == branch]

        return max(until(find, f"the branch {branch}"), key=lambda child: child.id)

    def notifications(self):
        return sorted(self.system.items(f"/notifications?order={self.id}"), key=lambda each: each["id"])
