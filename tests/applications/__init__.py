"""Real web applications to collect from, one in each folder. See docs/contributing.md."""

import pkgutil
from importlib import import_module


def every():
    """The class of each application, by the name of its folder."""
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]
    return {name: import_module(f"{__name__}.{name}").APPLICATION for name in names}
