"""How orders and runs are stored: the unit of work, the queue and admission. All plain SQL lives in this package."""

from orchestration.db.sql import prepare_statements

from .orders import OrderRef, StoredOrder, refs_of
from .unit_of_work import CHUNK, UnitOfWork

__all__ = ["CHUNK", "OrderRef", "StoredOrder", "UnitOfWork", "prepare_statements", "refs_of"]
