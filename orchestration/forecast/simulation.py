"""The forward pass. It plays the night through, and gives each task its start."""

from heapq import heappop, heappush
from math import inf

from .network import Network
from .outlooks import Blame, Reason
from .slots import Slots
from .tasks import Doubt, Stock, Task


def simulate(network: Network) -> list[Task]:
    """Returns the tasks in the sequence in which they end. Those that wait for each other for ever are left out."""
    return _Simulation(network).run()


class _Simulation:
    def __init__(self, network: Network) -> None:
        self.network, self.tasks, self.entries = network, network.tasks, network.entries
        self.now = self.present = network.now
        self.slots = Slots(network.night.workstations)
        self.timeline: list[tuple[float, int]] = []  # This heap has when a task is ready or ends, and its number.
        self.ended: list[Task] = []
        self.last_giver: dict[Stock, Task] = {}

    def run(self) -> list[Task]:
        tasks, timeline, free = self.tasks, self.timeline, self.slots.free
        for task in tasks:
            if task.workstation in free:
                free[task.workstation] -= 1
            if not task.leaders:
                heappush(timeline, (max(task.ready, self.now), task.number))
        while timeline:
            self.now, number = heappop(timeline)
            task = tasks[number]
            if task.start == inf:
                self.try_to_start(task)
            else:
                self.end(task)
        return self.ended

    def try_to_start(self, task: Task, is_successor: bool = False) -> None:
        if task.pauses and self.put_off(task):
            return
        if task.target:
            self.ask_for_slot(task, is_successor)
        elif task.takes:
            self.join_waiters(task, task.takes[0][0])
            self.give_out(task.takes[0][0])
        else:
            self.start(task)

    def start(self, task: Task) -> None:
        task.start = self.now
        if task.trouble:
            self.note(task, task.trouble)
        heappush(self.timeline, (self.now + task.seconds, task.number))

    def end(self, task: Task) -> None:
        now, free, workstation = self.now, self.slots.free, task.workstation
        self.ended.append(task)
        if workstation in free:
            free[workstation] += 1
        for stock, amount in task.gives:
            stock.used -= amount
            self.last_giver[stock] = task
        doubt = task.doubt if task.doubt > task.doubt_before else task.doubt_before
        for follower in tuple(task.followers):  # `note_wait` may add to them meanwhile.
            if doubt > follower.doubt_before:
                follower.doubt_before = doubt
            if task.assumes:
                follower.assumes = task.assumes
            # If leaders end at the same moment, the follower inherits the graver cause of delay.
            if now > follower.ready or (now == follower.ready and task.blame and task.blame.outweighs(follower.blame)):
                follower.ready, follower.blame = now, task.blame
                follower.origin = task.entry if task.origin < 0 else task.origin
            follower.leaders -= 1
            if follower.leaders:
                continue
            if follower.ready > now or follower.entry != task.entry:
                heappush(self.timeline, (follower.ready, follower.number))
            else:
                self.try_to_start(follower, is_successor=bool(workstation))
        for stock, _ in task.gives:
            self.give_out(stock)
        while free.get(workstation, 0) > 0 and (waiter := self.slots.next_for(workstation)):
            if not (waiter.pauses and self.put_off(waiter)):
                self.note_wait(waiter, Blame(Reason.SLOTS, waiter.entry, waiter.target, now - waiter.ready), task)
                waiter.doubt_before = max(waiter.doubt_before, task.doubt)
                self.start_on(waiter, workstation)

    @staticmethod
    def note(task: Task, blame: Blame) -> None:
        if blame.outweighs(task.blame):
            task.blame = blame
        if blame.open_ended and not task.assumes:
            task.assumes = blame

    def note_wait(self, task: Task, blame: Blame, giver: Task) -> None:
        """Notes a wait for the slot or units of `giver`. Within one order, the backward pass counts it as a tie."""
        if blame.seconds > 0:
            self.note(task, blame)
            self.network.has_queues = True
            if giver.entry == task.entry:
                giver.followers.append(task)

    def put_off(self, task: Task) -> bool:
        """Returns whether a hold or a closed window keeps the task from starting now."""
        for pause in task.pauses:
            if pause.begin > self.now:
                break
            if pause.end <= self.now:
                continue
            self.entries[task.entry].outlook.held |= pause.reason is Reason.HOLD
            if pause.end == inf:
                task.doubt_before = max(task.doubt_before, Doubt.ARRIVAL)
                self.note(task, Blame(pause.reason, task.entry, pause.detail, open_ended=True))
                continue
            self.note(task, Blame(pause.reason, task.entry, pause.detail, pause.end - self.now))
            task.ready = pause.end
            heappush(self.timeline, (pause.end, task.number))
            return True
        return False

    def ask_for_slot(self, task: Task, is_successor: bool) -> None:
        pool, free = self.slots[task.target], self.slots.free
        if pool.is_away and self.now == self.present:
            self.note(task, Blame(Reason.NO_WORKSTATION, task.entry, task.target, open_ended=True))
        if not pool.workstations:
            self.start(task)
            return
        for workstation in () if pool.turns else pool.workstations:
            if free[workstation] > 0:
                self.start_on(task, workstation)
                return
        entry, task.ready = self.entries[task.entry], self.now
        pool.add(task, entry.priority, entry.workflow.id, is_successor)

    def start_on(self, task: Task, workstation: str) -> None:
        self.slots.free[workstation] -= 1
        task.workstation = workstation
        self.start(task)

    def join_waiters(self, task: Task, stock: Stock) -> None:
        task.ready = max(task.ready, self.present)
        heappush(stock.waiters, (not task.passes, -self.entries[task.entry].priority, task.number))

    def give_out(self, stock: Stock) -> None:
        """Free units are kept for the first waiter. One that lacks another stock goes on to wait for that."""
        while stock.waiters:
            task = self.tasks[stock.waiters[0][2]]
            lacking = [each for each, amount in task.takes if each.used + amount > each.capacity]
            if stock in lacking:
                return
            heappop(stock.waiters)
            if lacking:
                self.join_waiters(task, lacking[0])
            elif not (task.pauses and self.put_off(task)):
                for each, amount in task.takes:
                    each.used += amount
                if task.ready < self.now and (giver := self.last_giver.get(stock)):
                    self.note_wait(task, Blame(Reason.UNITS, giver.entry, stock.name, self.now - task.ready), giver)
                    task.doubt_before = max(task.doubt_before, giver.doubt_after)
                self.start(task)
