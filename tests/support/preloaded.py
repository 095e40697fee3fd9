"""What the tests' fork server imports beside the engine: all that commands would import late."""

import pkgutil
from importlib import import_module

import psutil

import thresher

LIBRARIES = (
    *("alembic.command", "babel.dates", "babel.numbers", "pypdf", "trafilatura"),
    *("rich.console", "rich.table", "uvicorn", "support.forked"),
)
PACKAGES = ("api", "cli", "console", "events", "ops", "search")

for package in PACKAGES:
    found = import_module(f"{thresher.__name__}.{package}")
    for module in pkgutil.walk_packages(found.__path__, f"{found.__name__}."):
        import_module(module.name)
for library in LIBRARIES:
    import_module(library)

assert psutil.Process().num_threads() == 1, "a process that has threads is not safe to fork"
