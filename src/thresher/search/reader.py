"""Read the index: the best pages for a query with their snippets, counts, and a page's text."""

import re
import sqlite3
from collections import Counter
from itertools import islice
from typing import NamedTuple

from thresher.search.query import Query, domain_of, to_display

_OPEN, _CLOSE = "\x02", "\x03"  # around each match. Stored text holds neither
_MATCH = re.compile(f"{_OPEN}([^{_CLOSE}]*){_CLOSE}")
_LENGTH, _LEAD = 240, 60  # characters in all, and before the first match
_MATCHES_WEIGHED = 200

# Scoring takes microseconds a page and a word, so of more matches only the last indexed are ranked.
MOST_RANKED, MOST_RANKED_FOR_ONE_WORD = 10_000, 30_000
_TITLE_WEIGHT = 5
_VISIBLE = "account IN ('', :account)"


class Snippet(NamedTuple):
    """The stretch of a page's text that shows best why it was found."""

    text: str
    marks: list[tuple[int, int]]  # where each match starts and ends


class Match(NamedTuple):
    """One result: the page's row in the index, its snippet and its score."""

    page: sqlite3.Row
    snippet: Snippet
    score: float


class Matches(NamedTuple):
    """One page of results, and how many there are in all."""

    best: list[Match]
    total: int
    more: bool = False  # there are others, which were neither counted nor ranked


def find_matches(
    index: sqlite3.Connection, query: Query, account: str, limit: int, offset: int
) -> Matches:
    """Return the best matches that an account may see. With only domains, return the newest."""
    if query.terms:
        return _by_relevance(index, query, account, limit, offset)
    return _by_recency(index, query, account, limit, offset) if query.places else Matches([], 0)


def _by_relevance(
    index: sqlite3.Connection, query: Query, account: str, limit: int, offset: int
) -> Matches:
    expression = query.expression(account)
    most = MOST_RANKED_FOR_ONE_WORD if query.is_one_word else MOST_RANKED
    newest = "SELECT rowid AS id FROM texts(?) ORDER BY rowid DESC LIMIT ?"
    counted = f"SELECT count(*), min(id) FROM ({newest})"
    total, oldest = index.execute(counted, (expression, most + 1)).fetchone()
    more = total > most
    ranked = index.execute(
        f"SELECT rowid, -bm25(texts, {_TITLE_WEIGHT}, 1, 0) AS score FROM texts(?)"
        " WHERE rowid > ? ORDER BY score DESC, rowid DESC LIMIT ? OFFSET ?",
        (expression, oldest if more else 0, limit, offset),
    ).fetchall()
    # FTS5's own snippet() takes quadratic time over a long text with many matches.
    marked = "SELECT highlight(texts, 1, ?, ?) FROM texts(?) WHERE rowid = ?"
    around = (_OPEN, _CLOSE, query.words)
    return Matches(
        [_match(index, id, index.execute(marked, (*around, id)), score) for id, score in ranked],
        total - more,
        more,
    )


def _by_recency(
    index: sqlite3.Connection, query: Query, account: str, limit: int, offset: int
) -> Matches:
    given = {"account": account, "limit": limit, "offset": offset}
    given |= {f"p{number}": place for number, place in enumerate(query.places)}
    within = " OR ".join(f"place BETWEEN :p{n} AND :p{n} || '~~'" for n in range(len(query.places)))
    listed = f"FROM pages WHERE state = 'indexed' AND {_VISIBLE} AND ({within})"
    newest = f"SELECT id {listed} ORDER BY fetched_at DESC, id DESC LIMIT :limit OFFSET :offset"
    opening = "SELECT substr(body, 1, 2000) FROM texts WHERE rowid = ?"
    ids = [id for (id,) in index.execute(newest, given)]
    return Matches(
        [_match(index, id, index.execute(opening, (id,)), 0.0) for id in ids],
        index.execute(f"SELECT count(*) {listed}", given).fetchone()[0],
    )


def _match(index: sqlite3.Connection, id: int, text: sqlite3.Cursor, score: float) -> Match:
    page = index.execute("SELECT * FROM pages WHERE id = ?", (id,)).fetchone()
    if page is None or (found := text.fetchone()) is None:
        raise sqlite3.DatabaseError("its tables disagree")
    return Match(page, _snippet(found[0]), score)


def count_pages(index: sqlite3.Connection, account: str, state: str) -> int:
    """Count the pages in that state that an account may see."""
    query = f"SELECT count(*) FROM pages WHERE state = :state AND {_VISIBLE}"
    found: int = index.execute(query, {"account": account, "state": state}).fetchone()[0]
    return found


def count_by_domain(index: sqlite3.Connection, account: str) -> Counter[str]:
    """Count the indexed pages of each domain that an account may see."""
    query = f"SELECT place, count(*) FROM pages WHERE state = 'indexed' AND {_VISIBLE} GROUP BY 1"
    found: Counter[str] = Counter()
    for place, pages in index.execute(query, {"account": account}):
        found[domain_of(place)] += pages
    return found


def unreadable_pages(index: sqlite3.Connection, account: str, most: int) -> list[sqlite3.Row]:
    """Return up to `most` of the pages whose text could not be read."""
    query = f"SELECT * FROM pages WHERE state = 'unreadable' AND {_VISIBLE} LIMIT :most"
    return index.execute(query, {"account": account, "most": most}).fetchall()


def find_page(index: sqlite3.Connection, account: str, page: bytes) -> sqlite3.Row | None:
    """Return a page's row in the index, if any. `account` is empty for a crawled page."""
    query = "SELECT * FROM pages WHERE account = ? AND page = ?"
    found: sqlite3.Row | None = index.execute(query, (account, page)).fetchone()
    return found


def text_of(index: sqlite3.Connection, page: sqlite3.Row) -> str | None:
    """Return a page's indexed text, if it has any."""
    found = index.execute("SELECT body FROM texts WHERE rowid = ?", (page["id"],)).fetchone()
    return to_display(found[0]) if found else None


def _snippet(marked: str) -> Snippet:
    """Cut a snippet from a text whose matches are between _OPEN and _CLOSE."""
    first = _best_start(marked)
    start = max(first - _LEAD, 0)
    if start and (space := re.search(r"\s", marked[start:first])):
        start += space.end()
    stretch = " ".join(to_display(marked[start : start + 5 * _LENGTH]).split())
    is_cut = len(stretch) > _LENGTH or start + 5 * _LENGTH < len(marked)
    if len(stretch) > _LENGTH:
        end = stretch.rfind(" ", _LENGTH - 30, _LENGTH)
        stretch = stretch[: end if end > 0 else _LENGTH]
    text, marks = "…" * bool(start), []
    for number, piece in enumerate(re.split(f"[{_OPEN}{_CLOSE}]", stretch)):
        if number % 2 and piece:
            marks.append((len(text), len(text) + len(piece)))
        text += piece
    return Snippet(text + "…" * is_cut, marks)


def _best_start(marked: str) -> int:
    """Return the offset of the first match that has the most different matches close behind it."""
    found = islice(_MATCH.finditer(marked), _MATCHES_WEIGHED)
    matches = [(match.start(), match[1].lower()) for match in found]

    def variety(number: int) -> int:
        end = matches[number][0] + _LENGTH - _LEAD - 30
        return len({word for at, word in matches[number : number + 12] if at < end})

    return matches[max(range(len(matches)), key=variety)][0] if matches else 0
