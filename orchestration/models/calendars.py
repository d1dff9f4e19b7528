from .workflows import StoredDefinition


class Calendar(StoredDefinition):
    """The row stays when a calendar is removed, because open orders of older versions may still name it."""
