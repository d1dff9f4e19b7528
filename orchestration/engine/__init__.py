"""Decides what an order does next. It has no Django, no clock and no I/O.

`apply(order, event)` moves the order's state on, and returns the effects that the caller must carry out.
"""

from .apply import apply
from .plan import Node, Plan
from .state import Order, State

__all__ = ["Node", "Order", "Plan", "State", "apply"]
