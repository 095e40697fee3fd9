import pytest


@pytest.fixture
def reasons(project):
    """The reason of each open dead letter, by its URL's path."""
    return lambda: {"/" + one["url"].split("/", 3)[3]: one["reason"] for one in project.dead()}
