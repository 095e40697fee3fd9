"""A seeded benchmark of when thresher removes a record, and of when a run says `ok`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
