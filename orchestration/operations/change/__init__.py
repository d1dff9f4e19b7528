"""Events applied to stored orders: lock them, ask the engine, carry out its effects, all in one transaction."""

from .change import CHUNK, Change
from .stored import Ref, StoredOrder, refs_of

__all__ = ["CHUNK", "Change", "Ref", "StoredOrder", "refs_of"]
