from importlib.resources import files
from pathlib import Path

import pytest

from thresher.demo.site import serve

from support.manual import DEMO_SITE


@pytest.fixture
def here(project):
    """Serves the demo site, and points a text from the manual at it."""
    with serve() as origin:
        yield lambda text: text.replace(DEMO_SITE, origin)


@pytest.fixture
def demo_shop(here):
    source = Path("shop.yaml")
    source.write_text(here((files("thresher.demo") / "sources/shop.yaml").read_text("utf-8")))
    return source
