"""`thresher matches`: list and decide the near matches of shared tables."""

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, argument, flag
from thresher.model.errors import UsageError
from thresher.model.table import Row

_LONGEST_ID = 18


def matches(
    words: list[str] | None = argument(
        "[[list] TABLE | accept ID… | refuse ID…]", "Default: all tables.", default=None
    ),
    decided: bool = flag("--decided", "List those that were accepted or refused."),
    as_json: Json = False,
) -> None:
    """List the near matches that wait in shared tables, or accept or refuse some."""
    words = words or []
    is_list = words[:1] == ["list"]
    first, *rest = words[is_list:] or [""]
    if first in ("accept", "refuse") and not is_list:
        if not rest or not all(id.isdecimal() and len(id) <= _LONGEST_ID for id in rest):
            raise UsageError(f"give the ids of matches, like this: thresher matches {first} 3 4")
        decide = api.matches.accept_matches if first == "accept" else api.matches.refuse_matches
        notes = decide(*map(int, rest))
        output.say("\n".join(["Accepted." if first == "accept" else "Refused.", *notes]))
    elif rest:
        raise UsageError("name one shared table, or decide: thresher matches accept|refuse ID…")
    elif as_json:
        output.print_json(api.matches.matches(first or None, decided=decided))
    else:
        count = sum(1 for _ in map(_show, api.matches.matches(first or None, decided=decided)))
        if count and not decided:
            output.say(f"{count:,} waiting. Decide: thresher matches accept|refuse ID…")
        elif not count:
            output.say("Nothing has been decided." if decided else "No near match waits.")


def _show(match: Row) -> None:
    state = match["state"] + (f", but {match['suspended']}" if match["suspended"] else "")
    print(f"{match['id']}  {match['table']}  {match['similarity']:.0%} alike  {state}")
    for record in match["records"]:
        for source in record["sources"]:
            values = " | ".join(output.as_text(value, 100) for value in source["values"].values())
            print(f"  {source['source']}  {values}  {output.as_text(source['url'])}")
        if not record["sources"]:
            print(f"  (no source has it now)  {output.as_text(record['key'], 100)}")
