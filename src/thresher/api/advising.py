"""The proposal that goes with a held run's alert, which matters more and waits little for it."""

import logging
import threading
from contextlib import suppress

from thresher.model.errors import ThresherError
from thresher.model.table import Row
from thresher.run.home import Home

WAIT_SECONDS = 5


def advice(home: Home, run: int, *, search: bool = True) -> Row | None:
    """None if there is none, or if it fails or is slow. Without `search`, only one that is kept."""
    found: list[Row] = []

    def work() -> None:
        try:
            from thresher.api.repairing import proposal_in

            with suppress(ThresherError):
                proposal = proposal_in(home, run, WAIT_SECONDS if search else 0)
                found.extend([proposal.to_dict()] if proposal else [])
        except Exception:
            logging.getLogger("thresher").info("no repair for run %d", run, exc_info=True)

    # The search watches the time itself. The thread is for a bucket or a parse that hangs.
    thread = threading.Thread(target=work, daemon=True, name="repair")
    with suppress(RuntimeError):  # no thread can be started
        thread.start()
        thread.join(WAIT_SECONDS)
    return found[0] if found else None
