"""A seeded benchmark of what thresher publishes when a site has a fault, or merely changes."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
