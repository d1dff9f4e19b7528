from datetime import UTC, datetime
from functools import lru_cache

from django.db import models

from orchestration import language

from .orders import Order
from .workflows import StoredDefinition, Version


@lru_cache(maxsize=2048)
def resource_of(version_id: int) -> language.Resource:
    """A version never changes, so each process reads it once."""
    definition = language.restore(Version.objects.values_list("data", flat=True).get(id=version_id))
    assert isinstance(definition, language.Resource)
    return definition


@lru_cache(maxsize=2048)
def is_closed(version_id: int, second: int) -> bool:
    now = datetime.fromtimestamp(second, UTC)
    closing = resource_of(version_id).next_closing(now)
    return closing is not None and closing <= now


class Resource(StoredDefinition):
    """A resource that was removed still serves the open orders of older versions."""

    @property
    def definition(self) -> language.Resource:
        return resource_of(self.version_id)


class Holding(models.Model):
    """The units of one resource that one order holds. It repeats what the order's state says, for all to count."""

    pk = models.CompositePrimaryKey("resource", "order")
    resource = models.TextField()  # its name
    order = models.ForeignKey(Order, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    units = models.BigIntegerField()  # For `all`, this is more than any capacity.
    stuck = models.BigIntegerField()  # So many of them will not come back until a person or another workflow acts.
