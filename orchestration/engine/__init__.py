"""Decides what an order does next. It has no Django, no clock and no I/O.

`apply(order, event)` moves the order's state on, and returns the effects that the caller must carry out.
"""

from .apply import apply
from .graph import Node, StepGraph
from .state import Order, State

__all__ = ["Node", "Order", "State", "StepGraph", "apply"]
