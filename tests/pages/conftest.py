"""`page_client` asks the views in this process. `visit` opens a running installation in Chromium."""

from contextlib import ExitStack

import pytest

from tests.operations.conftest import clock, orchestrator  # noqa: F401
from tests.pages.page_client import PageClient
from tests.pages.visitors import BrowserUser


@pytest.fixture
def page_client(orchestrator):  # noqa: F811
    return PageClient("admin")


@pytest.fixture
def visit(browser):
    """A test fails if a page logs an error, or asks any other server for anything."""
    with ExitStack() as visitors:
        yield lambda system, name="admin", **options: visitors.enter_context(
            BrowserUser(browser, system, name, **options)
        )


@pytest.fixture
def admin(visit, system):
    return visit(system)
