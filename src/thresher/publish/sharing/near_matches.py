"""Find a shared table's near matches, and apply what people have decided of them.

Values that are similar but not equal are found by comparing neighbours in three sorted orders.
"""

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

_SIMILAR = 0.85
_SIMILAR_IN_EACH_FIELD = 0.6  # or a long title would outweigh another brand
_NEIGHBOURS = 6
_LETTERS_SORTED, _LETTERS_COMPARED = 48, 200


@dataclass
class Unions:
    """The identities that accepted matches have merged."""

    into: dict[str, str] = field(default_factory=dict)  # the identity that each other one joins
    sources: dict[str, set[int]] = field(default_factory=dict)  # of each identity that is joined
    suspended: dict[int, str] = field(default_factory=dict)  # accepted matches, and why not merged


def load_unions(conn: Connection, shared_id: int) -> Unions:
    """Work out which identities the accepted matches merge, and which matches cannot apply.

    A union keeps its least identity, even while no feeder has that one, so it never moves.
    """
    decided = list(matches.in_state(conn, shared_id, ("accepted", "refused")))
    accepted = sorted((m.one, m.other, m.id) for m in decided if m.state == "accepted")
    refused: dict[str, dict[str, int]] = defaultdict(dict)
    for match in decided:
        if match.state == "refused":
            refused[match.one][match.other] = refused[match.other][match.one] = match.id
    sources = members.sources_of(
        conn, shared_id, {identity for pair in accepted for identity in pair[:2]}
    )
    unions = Unions(sources=sources)
    joined = {identity: {identity} for identity in sources}
    for first, second, id in accepted:
        root, rest = sorted(unions.into.get(identity, identity) for identity in (first, second))
        if root == rest:
            continue
        refusals = (pair for identity in joined[root] for pair in refused[identity].items())
        against = [match_id for identity, match_id in refusals if identity in joined[rest]]
        if sources[root] & sources[rest]:
            unions.suspended[id] = "it would merge two records of one source"
        elif against:
            unions.suspended[id] = f"it would merge the records of match {min(against)}, refused"
        else:
            unions.into |= dict.fromkeys(joined[rest], root)
            joined[root] |= joined.pop(rest)
            sources[root] |= sources.pop(rest)
    return unions


class ParsedValue(NamedTuple):
    exact: str  # numbers and typed values, which are equal or not near at all
    texts: list[list[str]]  # each field's words


def parse(value: str, is_text: Sequence[bool]) -> ParsedValue:
    """Split a key's values into what must be equal, and the words that may differ a little."""
    exact: list[Any] = []
    texts = []
    # A very long key is one value that ends in its digest.
    for item, text in zip(jsontext.loads(value), is_text, strict=False):
        if text and isinstance(item, str):
            texts.append(item.split())
            exact.append([word for word in texts[-1] if any(map(str.isdecimal, word))])
        else:
            exact.append(item)
    return ParsedValue(jsontext.dumps(exact), texts)


def sort_keys(
    value: str, is_text: Sequence[bool]
) -> tuple[bytes | None, bytes | None, bytes | None]:
    """Return a value's three sort keys. A slip at either end, or a moved word, spares one each."""
    if not any(is_text):
        return None, None, None
    parsed = parse(value, is_text)
    words = [word for text in parsed.texts for word in text]
    block, letters = digest(parsed.exact)[:8], "".join(words)
    forwards, backwards, by_word = (
        block + text[:_LETTERS_SORTED].encode()
        for text in (letters, letters[::-1], "".join(sorted(words)))
    )
    return forwards, backwards, by_word


def similarity(first: ParsedValue, second: ParsedValue) -> float:
    """Return from 0.85 to 1 for two values that are near, and otherwise 0."""
    if first.exact != second.exact:
        return 0
    alike = size = 0.0
    for ours, theirs in zip(first.texts, second.texts, strict=False):
        ratio = max(_ratio(ours, theirs), _ratio(sorted(ours), sorted(theirs)))
        if ratio < _SIMILAR_IN_EACH_FIELD:
            return 0
        letters = sum(map(len, ours + theirs))
        alike, size = alike + ratio * letters, size + letters
    return round(alike / size, 3) if size and alike / size >= _SIMILAR else 0


def _ratio(ours: list[str], theirs: list[str]) -> float:
    first, second = sorted("".join(words)[:_LETTERS_COMPARED] for words in (ours, theirs))
    if first == second:
        return 1
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    return matcher.ratio() if matcher.quick_ratio() >= _SIMILAR_IN_EACH_FIELD else 0


def search(
    database: Database, leased: SharedTable, is_text: Sequence[bool], unions: Unions
) -> None:
    """Search for near matches, and store them in place of those that were waiting."""
    mark = secrets.token_hex(8)
    for order in members.ORDERS:
        with database.read() as reader:
            candidates = members.candidates(reader, leased.id, order)
            for batch in batched(_pairs(candidates, is_text, unions)):
                with database.write() as conn:
                    sharing.renew_lease(conn, leased)
                    matches.save_found(
                        conn, leased.id, mark, [pair for near in batch for pair in near]
                    )
    with database.write() as conn:
        sharing.renew_lease(conn, leased, searched=True)
        matches.delete_unfound(conn, leased.id, mark)


def _pairs(
    candidates: Iterable[Candidate], is_text: Sequence[bool], unions: Unions
) -> Iterator[list[Pair]]:
    """Yield each candidate's near pairs, even if none: the writer renews its lease by the batch."""
    recent: deque[tuple[Candidate, ParsedValue]] = deque(maxlen=_NEIGHBOURS)
    for candidate in candidates:
        sources = frozenset(unions.sources.get(candidate.group_key, candidate.sources))
        ours, parsed = candidate.identity, parse(candidate.value, is_text)
        yield [
            Pair(min(ours, other.identity), max(ours, other.identity), score)
            for other, theirs in recent
            if sources.isdisjoint(other.sources) and (score := similarity(parsed, theirs))
        ]
        recent.append((candidate._replace(sources=sources), parsed))
