"""Events applied to stored orders: lock them, ask the engine, carry out its effects, all in one transaction."""

from .orders import OrderRef, StoredOrder, refs_of
from .unit_of_work import CHUNK, UnitOfWork

__all__ = ["CHUNK", "OrderRef", "StoredOrder", "UnitOfWork", "refs_of"]
