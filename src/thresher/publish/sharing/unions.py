"""What the decisions on near matches add up to."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import Connection

from thresher.store.published import matches, members


@dataclass
class Unions:
    into: dict[str, str] = field(default_factory=dict)  # the identity that each other one joins
    sources: dict[str, set[int]] = field(default_factory=dict)  # of each identity that is joined
    suspended: dict[int, str] = field(default_factory=dict)  # accepted matches, and why not merged


def unions_of(conn: Connection, shared_id: int) -> Unions:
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
