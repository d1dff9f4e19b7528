"""One transaction's work on any number of orders."""

from . import admission, followups, unit_admission
from .locked_orders import LockedOrders

CHUNK = 500  # One transaction takes on at most this many orders, so that it lasts only a fraction of a lease.


class UnitOfWork(LockedOrders):
    """Use it inside a transaction: `lock` orders, `apply` events to them, and `commit`."""

    _has_settled = False

    def settle(self) -> None:
        """Turns all that has happened into rows, and goes on until nothing more follows.

        The last rows stay in `pending`, where a worker can claim new runs before they are written.
        """
        if self._has_settled:
            self.pending.flush()  # Otherwise one statement would write an order that has moved again twice.
        self._has_settled = True
        while True:
            if self.units_on_offer:
                unit_admission.admit(self)
            moved, self._moved = list(self._moved), {}
            self.pending.add_orders(moved)
            self.orders |= {order.id: order for order in moved}
            if not self.pending.followups:
                return
            self.pending.flush(with_runs=self.pending.followups.need_runs)
            due = self.pending.take_followups()
            followups.carry_out(self, due)
            admission.admit(self, due)
            unit_admission.admit_children(self, due.parents_with_units)

    def commit(self) -> None:
        """Writes everything. The surrounding transaction still has to commit."""
        if self._moved or self.pending.followups or self.units_on_offer:
            self.settle()
        self.pending.close()
