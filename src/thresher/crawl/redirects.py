"""Judge each redirect by where it ends, once every job of a run is done."""

from collections.abc import Collection

import msgspec
from sqlalchemy import Connection

from thresher.model import reasons
from thresher.model.capture import PERMANENT_REDIRECTS
from thresher.model.context import Context
from thresher.model.coverage import Cause
from thresher.model.extraction import DeadLetter
from thresher.model.job import Result
from thresher.model.run import Run
from thresher.store.pages import dead_letters
from thresher.store.queue import frontier
from thresher.store.queue.redirects import Redirect, drop_target, end_detours, of_run

_TO_ANOTHER_ROW = "it redirects, for now, to another row's page"
_IF_SHARED = "If the two rows rightly share that page, dismiss the dead letter and run again."


def resolve(conn: Connection, run: Run, listings: Collection[str], at: float) -> bool:
    """Clear the gap of each redirect that reached a good page, and fail those that went astray.

    Return True if some must first be fetched again. Where one of the `listings` leads is left to
    the review of the run's coverage.
    """
    redirects = of_run(conn, run)
    chains = {id: _chain(first, redirects) for id, first in redirects.items()}
    doubtful = [chain[0].job for chain in chains.values() if _needs_its_own_hops(chain)]
    for job in doubtful:
        frontier.requeue(conn, run.id, job, msgspec.structs.replace(job.meta, private=True), at)
    if doubtful:
        return True
    whole, failed = [], []
    mixing = {id for id, chain in chains.items() if _mixes_two_rows(chain, run)}
    accepted = accepted_pages(conn, run) if mixing else set()
    mixing = {id for id in mixing if redirects[id].job.page not in accepted}
    # The page's other readings fail too, or one of them would supersede the row that is to stand.
    astray = {redirects[id].job.page for id in mixing}
    for id, chain in chains.items():
        first, last = chain[0], chain[-1]
        # Such as a login or a holding page: what the page said before still stands.
        says_nothing = _is_detour(chain) and (last.target_verdict, last.target_rows) == ("ok", 0)
        says_nothing &= first.job.page_kind not in listings
        if first.job.meta.start and last.target_outcome == "gone":
            failed.append(_failed(first, f"a start page redirects to one that{reasons.IS_GONE}"))
        elif says_nothing and first.had_rows:
            failed.append(_failed(first, "it redirects, for now, to a page with no records"))
        elif first.job.page in astray:
            failed.append(_failed(first, _TO_ANOTHER_ROW, _IF_SHARED))
            if id in mixing and first.job.context and not last.target_is_shared:
                drop_target(conn, last)
        elif last.target_is_whole and not says_nothing:
            whole.append(id)
    end_detours(conn, whole)
    frontier.save_results(conn, run.id, failed, at)
    if not run.options.dry_run:
        dead_letters.save_results(conn, run, failed, at)
    return False


def accepted_pages(conn: Connection, run: Run) -> set[bytes]:
    """Return the pages that a person has allowed to redirect to another row's page."""
    reasons = (_TO_ANOTHER_ROW, Cause.ANOTHER_ROW.rule.reason)
    found = dead_letters.of_pages(conn, run.source_id)
    return {old.page for old in found if old.state != "open" and old.letter.reason in reasons}


def _chain(first: Redirect, redirects: dict[int, Redirect]) -> list[Redirect]:
    """Return the redirects that follow from the first, up to the last or to the first repeat."""
    chain = [first]
    while (following := redirects.get(chain[-1].target_id or 0)) and chain[-1] not in chain[:-1]:
        chain.append(following)
    return chain


def _needs_its_own_hops(chain: list[Redirect]) -> bool:
    """Return True if it shares a hop that may send each visitor back to their own page."""
    first = chain[0]
    if first.job.meta.private or len(chain) == 1:
        return False
    is_shared = first.target_parent != first.job.id
    return is_shared and (chain[1].status not in PERMANENT_REDIRECTS or chain[-1] == first)


def _is_detour(chain: list[Redirect]) -> bool:
    return any(hop.status not in PERMANENT_REDIRECTS for hop in chain)


def _mixes_two_rows(chain: list[Redirect], run: Run) -> bool:
    """Return True if a row's page led to another row's, as from a sold-out item to a like one."""
    first, last = chain[0], chain[-1]
    if not (first.had_rows and last.target_has_other_context and last.target_verdict):
        return False
    is_join = Context.decode(first.job.context).join is not None
    # Under `--url` a joined page is read without its row, which it would supersede all the same.
    lacks_its_row = first.had_context and not (first.job.context or run.options.covers_the_site)
    return _is_detour(chain) and (is_join or lacks_its_row)


def _failed(redirect: Redirect, reason: str, *remedy: str) -> Result:
    return Result(redirect.job, "failed", failure=DeadLetter("fetch", reason, details=remedy))
