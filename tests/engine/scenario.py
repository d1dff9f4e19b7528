"""A workflow whose jobs end as a test has scripted them."""

from collections import Counter

from orchestration.engine import effects

from .invariants import check
from .world import World

OK, FAILED, CANCELLED = "finished successful", "failed", "cancelled failed"
HANGS = "hangs"  # a result: the run goes on until the test ends it


def job(*results, **keys):
    """Each result is a return code, "fail", "lost", HANGS or the keywords of `World.end`. The last one repeats."""
    return {"run": "true", "results": results or (0,), **keys}


class Scenario(World):
    """Its jobs are A to E and R, and succeed unless given. Order 1 is submitted at once, and played until it rests."""

    def __init__(self, steps, keys=None, submit=True, **jobs):
        self.taken = Counter()
        super().__init__(self._definition(steps, keys, jobs))
        if submit:
            self.submit()
            self.play()

    def _definition(self, steps, keys, given):
        jobs = {name: job() for name in "ABCDER"} | given
        self.results = {name: each["results"] for name, each in jobs.items()}
        written = {name: {key: each[key] for key in each if key != "results"} for name, each in jobs.items()}
        return {"workflow": "test", "jobs": written, "steps": steps, **(keys or {})}

    def redefine(self, steps, keys=None, **jobs):
        self.define(self._definition(steps, keys, jobs))

    def play(self, let_time_pass=False):
        """Runs what is ready and, with `let_time_pass`, ends delays. Returns what has run, and how order 1 stands."""
        while self._run_one() or self._fire(let_time_pass):
            check(self)
        check(self)
        return self.outcome

    def _fire(self, let_time_pass):
        at_once = any(0 in order.timed_waits.values() for order in self.orders.values())
        return (let_time_pass or at_once) and self.fire()

    def _run_one(self):
        for run in self.runs_in("running"):
            if run.stop:
                self.end(run.id, "cancelled", 143)
                return True
        if not (ready := self.runs_in("ready")):
            return False
        run, results = ready[0], self.results.get(ready[0].job, (0,))
        run.state, result = "running", results[min(self.taken[run.job], len(results) - 1)]
        self.taken[run.job] += 1
        if isinstance(result, int):
            self.end(run.id, "abend" if result else "succ", result)
        elif result != HANGS:
            self.end(run.id, **result if isinstance(result, dict) else {"state": result})
        return True

    @property
    def outcome(self):
        return self.ran, self.stands()

    @property
    def ran(self):
        return "".join(run.job for run in self.runs_in("running", "succ", "abend", "fail", "lost", "cancelled"))

    def stands(self, order=1):
        state = self.orders[order].state
        return f"{state.shown} {state.outcome or ''}".strip()

    def child(self, branch):
        return max(order.id for order in self.orders.values() if order.branch == branch)

    def last(self, name):
        return max(run.id for run in self.runs.values() if run.job == name and run.state != "withdrawn")

    def starts(self, name):
        return [run.start for run in self.runs.values() if run.job == name and run.start and run.state != "withdrawn"]

    def seen(self, kind):
        return [effect for _, effect in self.effects if isinstance(effect, kind)]

    @property
    def waits(self):
        return [wait.seconds for wait in self.seen(effects.StartWait) if wait.seconds is not None]

    @property
    def raised(self):
        """All notifications but those of plain successes, as in "final error A"."""
        notices = (each for each in self.seen(effects.Raise) if each.type != "success")
        return [f"{'final ' * each.final}{each.type} {each.job}".strip() for each in notices]

    def listed(self, order=1):
        return [(failure.job or failure.step, failure.phase) for failure in self.orders[order].errors]
