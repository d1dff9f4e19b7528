"""The workstations' slots, dealt as `store.slots` deals them: by priority, and to the workflows in turn."""

from collections import deque
from heapq import heappop, heappush

from .night import Workstation
from .tasks import Task


class Pool:
    """The jobs that wait for one workstation or pool."""

    def __init__(self, workstations: list[str], is_away: bool) -> None:
        self.workstations = workstations
        self.is_away = is_away  # None of them takes work, so the forecast assumes that they come back now.
        self.turns: list[tuple[int, int, int]] = []  # This heap has the negative priority, the round and the workflow.
        self._queues: dict[tuple[int, int], deque[Task]] = {}
        self._round = self._last_served = 0

    def add(self, task: Task, priority: int, workflow: int, is_successor: bool) -> None:
        queue = self._queues.get((priority, workflow))
        if queue is None:
            self._queues[priority, workflow] = deque([task])
            heappush(self.turns, (-priority, self._round + (workflow <= self._last_served), workflow))
        elif is_successor:
            queue.appendleft(task)
        else:
            queue.append(task)

    def take_next(self) -> Task:
        rank, its_round, workflow = heappop(self.turns)
        self._round, self._last_served = max(self._round, its_round), workflow
        queue = self._queues[-rank, workflow]
        task = queue.popleft()
        if queue:
            heappush(self.turns, (rank, self._round + 1, workflow))
        else:
            del self._queues[-rank, workflow]
        return task


class Slots(dict[str, Pool]):
    """Has the pool for each target. One that no workstation has ever served has no workstations."""

    def __init__(self, workstations: list[Workstation]) -> None:
        self._workstations = workstations
        self.free = {each.name: each.slots for each in workstations}
        self.pools_of: dict[str, list[Pool]] = {each.name: [] for each in workstations}

    def __missing__(self, target: str) -> Pool:
        serving = [each for each in self._workstations if target == each.name or target in each.pools]
        working = [each for each in serving if each.takes_work]
        pool = self[target] = Pool([each.name for each in working or serving], is_away=not working)
        for name in pool.workstations:
            self.pools_of[name].append(pool)
        return pool

    def next_for(self, workstation: str) -> Task | None:
        """Takes the job that gets a free slot of this workstation."""
        best = None
        for pool in self.pools_of[workstation]:
            if pool.turns and (best is None or pool.turns[0] < best.turns[0]):
                best = pool
        return best.take_next() if best else None
