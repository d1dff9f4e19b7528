"""The batched writes know a table only through its model, so a new column with a default needs no other change."""

import datetime

import pytest
from django.db import connection, models
from django.test.utils import isolate_apps

from orchestration.db.writes import Insert, Upsert, flush

NEW_YEAR = datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC)


@pytest.fixture
def model(transactional_db):
    with isolate_apps("orchestration"):

        class Example(models.Model):
            name = models.TextField()
            priority = models.IntegerField(default=50)
            urgent = models.BooleanField(default=True)
            note = models.TextField(blank=True)
            tags = models.JSONField(default=list)
            since = models.DateTimeField(default=NEW_YEAR)
            weight = models.IntegerField(db_default=7)
            owner = models.IntegerField(null=True)

            class Meta:
                app_label = "orchestration"

        with connection.schema_editor() as editor:
            editor.create_model(Example)
        yield Example
        with connection.schema_editor() as editor:
            editor.delete_model(Example)


def test_an_insert_fills_in_the_defaults(model):
    rows = [{"name": "a"}, {"name": "b"}]
    flush({Insert(model, want_ids=True): rows})
    defaults = {"priority": 50, "urgent": True, "note": "", "tags": [], "since": NEW_YEAR, "weight": 7, "owner": None}
    assert list(model.objects.order_by("id").values()) == [row | defaults for row in rows]


def test_an_upsert_leaves_the_other_columns_of_a_stored_row_alone(model):
    stored = model.objects.create(name="a", priority=1)
    flush({Upsert(model): [{"id": stored.id, "name": "renamed"}, {"id": stored.id + 1, "name": "new"}]})
    assert list(model.objects.order_by("id").values_list("name", "priority")) == [("renamed", 1), ("new", 50)]
