"""The proposed repair that goes with a broken run's alert. The alert waits only briefly for it."""

import logging
import re
import threading
from contextlib import suppress

from sqlalchemy import Connection

from thresher.archive.captures import MissingCapture
from thresher.assist.repair import queries
from thresher.events.webhooks.subscription import new_suspects
from thresher.home import Home
from thresher.model import jsontext
from thresher.model.errors import ThresherError
from thresher.model.summary import MISREAD
from thresher.model.table import Row
from thresher.store import runs
from thresher.store.published import extractions

WAIT_SECONDS = 5
_PAGES_TRIED, _ITEMS_TRIED, _SHARE_STILL_THERE = 5, 100, 0.5
_WORD = re.compile(r"\w+")


def advice(home: Home, run: int, *, search: bool = True) -> Row | None:
    """Return the repair proposed for a run, or None if there is none, or the search fails or is
    slow.

    Without `search`, only a proposal that is already stored is returned.
    """
    found: list[Row] = []

    def work() -> None:
        try:
            with suppress(ThresherError):
                if not _is_worth_a_search(home, run):
                    return
                from thresher.api.repairs import proposal_for

                proposal = proposal_for(home, run, WAIT_SECONDS if search else 0)
                found.extend([proposal.to_dict()] if proposal else [])
        except Exception:
            logging.getLogger("thresher").info("no repair for run %d", run, exc_info=True)

    # The search watches the time itself. The thread is for a bucket or a parse that hangs.
    thread = threading.Thread(target=work, daemon=True, name="repair")
    with suppress(RuntimeError):  # no thread can be started
        thread.start()
        thread.join(WAIT_SECONDS)
    return found[0] if found else None


def _is_worth_a_search(home: Home, run_id: int) -> bool:
    """Return False for a published run whose listings give nothing because they have nothing.

    That is an ordinary fault of a site. After a redesign, the old rows and links are still there.
    Withheld values are worth one search, when their evidence is new.
    """
    with home.open() as database, database.read() as conn:
        run, source_id = runs.find(conn, run_id), runs.source_of(conn, run_id)
        summary = run.summary if run else None
        if not (summary and source_id and summary.published) or summary.has_gap(*MISREAD):
            return True
        if summary.withheld and new_suspects(conn, source_id, run_id, summary.suspects):
            return True
        for old, capture in queries.emptied(conn, source_id, run_id, _PAGES_TRIED):
            with suppress(MissingCapture):
                text = home.archive.load(capture).body.decode(errors="ignore")
                words = _words_of(conn, old)
                if len(words.intersection(_WORD.findall(text))) > _SHARE_STILL_THERE * len(words):
                    return True
    return False


def _words_of(conn: Connection, extraction_id: bytes) -> set[str]:
    """Return the words of an extraction's values, and of the ends of its links."""
    page = extractions.find(conn, extraction_id)
    links = page.reading.links[:_ITEMS_TRIED] if page else ()
    parts = list(extractions.parts_of(conn, extraction_id, _ITEMS_TRIED))
    values = [value for part in parts if part.data for value in jsontext.loads(part.data).values()]
    values += [link.url.rstrip("/").rpartition("/")[2] for link in links]
    return set(_WORD.findall(" ".join(str(value) for value in values if value is not None)))
