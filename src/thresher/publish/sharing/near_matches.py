"""Find values that are similar but not equal, by comparing neighbours in three sorted orders."""

import secrets
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from sqlalchemy import Connection

from thresher.model import jsontext
from thresher.model.ids import digest
from thresher.publish.streams import batched
from thresher.store.database import Database
from thresher.store.published import matches, members, sharing
from thresher.store.published.matches import Pair
from thresher.store.published.members import Candidate
from thresher.store.published.sharing import SharedTable


@dataclass
class Unions:
    into: dict[str, str] = field(default_factory=dict)  # the identity that each other one joins
    sources: dict[str, set[int]] = field(default_factory=dict)  # of each identity that is joined
    suspended: dict[int, str] = field(default_factory=dict)  # accepted matches, and why not merged


def load_unions(conn: Connection, shared_id: int) -> Unions:
    """A union keeps its least identity, even while no feeder has that one: so it never moves."""
    decided = list(matches.in_state(conn, shared_id, ("accepted", "refused")))
    accepted = sorted((m.one, m.other, m.id) for m in decided if m.state == "accepted")
    refused: dict[str, dict[str, int]] = defaultdict(dict)
    for match in decided:
        if match.state == "refused":
            refused[match.one][match.other] = refused[match.other][match.one] = match.id
    sources = members.sources_of(conn, shared_id, {one for pair in accepted for one in pair[:2]})
    unions = Unions(sources=sources)
    joined = {identity: {identity} for identity in sources}
    for one, other, id in accepted:
        root, rest = sorted(unions.into.get(identity, identity) for identity in (one, other))
        if root == rest:
            continue
        against = [no for x in joined[root] for y, no in refused[x].items() if y in joined[rest]]
        if sources[root] & sources[rest]:
            unions.suspended[id] = "it would merge two records of one source"
        elif against:
            unions.suspended[id] = f"it would merge the records of match {min(against)}, refused"
        else:
            unions.into |= dict.fromkeys(joined[rest], root)
            joined[root] |= joined.pop(rest)
            sources[root] |= sources.pop(rest)
    return unions


_SIMILAR = 0.85
_SIMILAR_IN_EACH_FIELD = 0.6  # or a long title would outweigh another brand
_NEIGHBOURS = 6
_LETTERS_SORTED, _LETTERS_COMPARED = 48, 200


class _Reading(NamedTuple):
    exact: str  # numbers and typed values, which are equal or not near at all
    texts: list[list[str]]  # each field's words


def _read(value: str, is_text: Sequence[bool]) -> _Reading:
    exact: list[Any] = []
    texts = []
    # A very long key is one value that ends in its digest.
    for one, text in zip(jsontext.loads(value), is_text, strict=False):
        if text and isinstance(one, str):
            texts.append(one.split())
            exact.append([word for word in texts[-1] if any(map(str.isdecimal, word))])
        else:
            exact.append(one)
    return _Reading(jsontext.dumps(exact), texts)


def orders(value: str, is_text: Sequence[bool]) -> tuple[bytes | None, bytes | None, bytes | None]:
    """A slip near the end, a slip near the start and a moved word each spare one of them."""
    if not any(is_text):
        return None, None, None
    reading = _read(value, is_text)
    words = [word for text in reading.texts for word in text]
    block, letters = digest(reading.exact)[:8], "".join(words)
    forwards, backwards, by_word = (
        block + text[:_LETTERS_SORTED].encode()
        for text in (letters, letters[::-1], "".join(sorted(words)))
    )
    return forwards, backwards, by_word


def similarity(one: str, other: str, is_text: Sequence[bool]) -> float:
    """From 0.85 to 1 for two values that are near, and otherwise 0."""
    return _similarity(_read(one, is_text), _read(other, is_text))


def _similarity(one: _Reading, other: _Reading) -> float:
    if one.exact != other.exact:
        return 0
    alike = size = 0.0
    for ours, theirs in zip(one.texts, other.texts, strict=False):
        ratio = max(_ratio(ours, theirs), _ratio(sorted(ours), sorted(theirs)))
        if ratio < _SIMILAR_IN_EACH_FIELD:
            return 0
        letters = sum(map(len, ours + theirs))
        alike, size = alike + ratio * letters, size + letters
    return round(alike / size, 3) if size and alike / size >= _SIMILAR else 0


def _ratio(ours: list[str], theirs: list[str]) -> float:
    one, other = sorted("".join(words)[:_LETTERS_COMPARED] for words in (ours, theirs))
    if one == other:
        return 1
    matcher = SequenceMatcher(None, one, other, autojunk=False)
    return matcher.ratio() if matcher.quick_ratio() >= _SIMILAR_IN_EACH_FIELD else 0


def search(database: Database, held: SharedTable, is_text: Sequence[bool], unions: Unions) -> None:
    """Afterwards the matches that wait are exactly those found."""
    mark = secrets.token_hex(8)
    for order in members.ORDERS:
        with database.read() as reader:
            for batch in batched(
                _pairs(members.candidates(reader, held.id, order), is_text, unions)
            ):
                with database.write() as conn:
                    sharing.hold(conn, held)
                    matches.found(conn, held.id, mark, [pair for near in batch for pair in near])
    with database.write() as conn:
        sharing.hold(conn, held, searched=True)
        matches.forget_unfound(conn, held.id, mark)


def _pairs(
    candidates: Iterable[Candidate], is_text: Sequence[bool], unions: Unions
) -> Iterator[list[Pair]]:
    """For each candidate, even one with none: the writer renews its lease by the batch."""
    recent: deque[tuple[Candidate, _Reading]] = deque(maxlen=_NEIGHBOURS)
    for one in candidates:
        one = one._replace(sources=frozenset(unions.sources.get(one.group_key, one.sources)))
        reading = _read(one.value, is_text)
        yield [
            Pair(min(one.identity, other.identity), max(one.identity, other.identity), score)
            for other, theirs in recent
            if one.sources.isdisjoint(other.sources) and (score := _similarity(reading, theirs))
        ]
        recent.append((one, reading))
