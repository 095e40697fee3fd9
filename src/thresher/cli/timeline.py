"""History in words: changes, a page's story, and a record's origins."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from thresher.cli.output import command, counted, duration, say, shown
from thresher.model.summary import change_in_words

Told = dict[str, Any]
Lines = Iterator[tuple[str, str]]

_LONGEST_VALUE = 60
_LONGEST_ROW = 200
_ROWS_SHOWN = 10


def moment(at: datetime | None) -> str:
    """With all its digits, so that `--as-of` can be given it."""
    return at.isoformat().replace("+00:00", "Z") if at else ""


def print_changes(changes: Iterable[Told]) -> None:
    count, last = 0, None
    for one in changes:
        count += 1
        if (heading := f"{_occasion(one)}  {one['table']}") != last:
            print(shown(last := heading))
        print(f"  {_change(one)}")
    say(f"{counted(count, 'change')}.")


def print_page_changes(changes: Iterable[Told]) -> None:
    count = 0
    for one in changes:
        count += 1
        print(shown(f"{_occasion(one)}  {one['url']}  {one['summary']}"))
        for what in ("rows", "links", "lines"):
            for how, found in (one[what] or {}).items():
                for item in found[:_ROWS_SHOWN]:
                    is_row = isinstance(item, dict)
                    said = _change(item | {"change": how}) if is_row else f"{how}  {item}"
                    print(f"  {shown(said, _LONGEST_ROW)}")
    say(f"{counted(count, 'change')}.")


def print_stories(stories: list[Told]) -> None:
    for number, story in enumerate(stories):
        kind = f", as {story['kind']}" if story["kind"] else ""
        title = f"{story['method']} {story['url']}  in {story['source']}{kind}: {story['outcome']}"
        print("\n" * bool(number) + shown(title))
        _print(_way_in(story), _fetches(story), _readings(story))
        _print(_gaps(story["gaps"]), _results(story))


def print_record(record: Told) -> None:
    state = "removed; last published" if record["state"] == "removed" else record["state"]
    key = shown(record["key"], _LONGEST_VALUE)
    print(shown(f"{record['table']} {key}: {state} by run {record['run']}, {moment(record['at'])}"))
    if gone := record["removed"]:
        _print([("removed", f"by run {gone['run']}, {moment(gone['at'])}{_why(record)}")])
    _print(_gaps(record["gaps"], counts=False), _withheld(record["withheld"]))
    for name, field in record["fields"].items():
        print(f"{shown(name)}: {shown(field['value'], _LONGEST_VALUE)}")
        for page in field["from"]:
            fetched = f"{page['url']}, fetched {moment(page['fetched_at'])}"
            _print([("from", fetched), ("capture", _capture(page["capture"]))])


def _print(*groups: Iterable[tuple[str, str]]) -> None:
    for lines in groups:
        for label, text in lines:
            print(f"  {label:<12} {shown(text)}")


def _gaps(gaps: list[Told], *, counts: bool = True) -> Lines:
    for gap in gaps[:_ROWS_SHOWN]:
        detail = f" ({shown(gap['detail'], _LONGEST_VALUE)})" if gap["detail"] else ""
        keeps = f"; it keeps {counted(gap['rows'], 'record')}" if counts and gap["rows"] else ""
        letter = f" (dead letter {gap['letter']})" if gap["letter"] else ""
        yield "in doubt" if gap["rows"] else "gap", f"{gap['reason']}{detail}{keeps}"
        yield "  at", gap["url"] + letter
        yield "  to settle", gap["remedy"]


def _withheld(letter: Told | None) -> Lines:
    if not letter:
        return
    suspect = letter["suspect"]
    yield "withheld", "; ".join(evidence["reason"] for evidence in suspect["evidence"])
    yield "  value", change_in_words(suspect["before"], suspect["after"])
    yield "  at", f"{letter['url']} (dead letter {letter['id']})"
    accept = f"If the new value is right: {command('dead', 'dismiss', letter['id'])}"
    accepted = "It is accepted, so the next run or replay publishes it."
    yield "  to settle", accept if letter["state"] == "open" else accepted


def _why(told: Told) -> str:
    return f", as {told['why']}" if told.get("why") else ""


def _occasion(change: Told) -> str:
    rollback = "rollback of " if change.get("rollback") else ""
    return f"{moment(change['at'])}  {rollback}run {change['run']}"


def _change(change: Told) -> str:
    sides = {"created": [1], "removed": [0]}.get(change["change"], [0, 1])
    fields = "; ".join(
        f"{shown(name)}: " + " → ".join(shown(pair[side], _LONGEST_VALUE) or "∅" for side in sides)
        for name, pair in change.get("fields", {}).items()
    )
    said = f"{change['change']}  {shown(change['key'], _LONGEST_VALUE)}  {fields}".rstrip()
    return f"{said}  ({change['why']})" if change.get("why") else said


def _capture(capture: Told | None) -> str:
    if capture is None or capture["pruned"]:
        return "no longer stored"
    place = f"{capture['file']} at byte {capture['offset']}" if capture["file"] else "not archived"
    return f"{capture['id']}, HTTP {capture['status']} by {capture['level']}, {place}"


def _way_in(story: Told) -> Lines:
    if body := story["body"]:
        yield "body", shown(dict(body) if isinstance(body, tuple) else body, _LONGEST_ROW)
    for way in story["linked_from"]:
        yield "reached by", f"{way['how']} from {way['url']}" if way["url"] else "being a start"
    if story["more_links"]:
        yield "", f"and {story['more_links']:,} more"
    for skip in story["skipped"]:
        yield "skipped", skip["reason"] + (f", in run {skip['run']}" if skip["run"] else "")
    robots = story["robots"]
    age = "" if robots["age"] is None else f", by rules fetched {duration(robots['age'])} ago"
    yield "robots.txt", robots["verdict"] + age
    if block := story["host_blocked"]:
        yield "host", f"blocked by hand at {moment(block['at'])}: {block['reason']}"


def _fetches(story: Told) -> Lines:
    for visit in story["runs"]:
        held = "; the run is held" if visit["held"] else ""
        look = "a second look: " if visit["look"] else ""
        yield f"run {visit['run']}", f"{look}{visit['outcome']}, as {visit['kind']}{held}"
        for one in visit["attempts"]:
            errors = " <- ".join(one["errors"])
            status = f"HTTP {one['status']}" if one["status"] else ""
            said = [
                one["outcome"] + (f" at {one['level']}" if one["level"] else ""),
                "" if status in errors else status,
                one["credits"] and counted(one["credits"], "credit"),
                errors,
            ]
            yield "  attempt", f"{moment(one['at'])}  {', '.join(filter(None, said))}"
    if story["error"] and not story["runs"]:
        yield "error", story["error"]
    if story["capture"]:
        yield "capture", _capture(story["capture"])


def _readings(story: Told) -> Lines:
    for one in story["extractions"]:
        stale = " (stale)" if one["stale"] else ""
        how = f"by run {one['run']} as {one['kind']}, version {one['version'][:12]}{stale}"
        found = f"{one['verdict']}, {counted(one['rows'], 'row')}, {counted(one['links'], 'link')}"
        if one["redirects_to"]:
            yield "extracted", f"{how}: redirects to {one['redirects_to']}"
        else:
            kept = ", and kept in doubt" if one["in_doubt"] else ""
            yield "extracted", f"{how}: {found}; {one['state']}{kept}"
        if one["capture"] != story["capture"]:
            yield "  from", _capture(one["capture"])
        for part in one["parts"][:_ROWS_SHOWN]:
            row = shown(part["row"], _LONGEST_ROW) if part["valid"] else "rejected"
            yield "  part", f"{part['table']} {shown(part['key'], _LONGEST_VALUE)}: {row}"
    for one in story["dead_letters"][:_ROWS_SHOWN]:
        value = "" if one["value"] is None else f' "{shown(one["value"], _LONGEST_VALUE)}"'
        yield "dead letter", f"{one['id']} ({one['state']}), {one['stage']}: {one['reason']}{value}"


def _results(story: Told) -> Lines:
    for one in story["records"][:_ROWS_SHOWN]:
        since = _why(one) if one["state"] == "removed" else f" since run {one['run']}"
        yield "record", f"{one['table']} {shown(one['key'], _LONGEST_VALUE)}: {one['state']}{since}"
    if any(len(story[name]) > _ROWS_SHOWN for name in ("records", "dead_letters")):
        yield "", "and more, which --json lists"
    for one in story["changes"]:
        yield "change", f"{_occasion(one)}  {_change(one)}"
    for one in story["page_changes"]:
        yield "page change", f"{_occasion(one)}  {one['summary']}"
    if story["out_of_reach"]:
        yield "next due", "not while it is out of reach, as it was for the last complete run"
    elif story["due_at"] or story["due"] or story["set_aside"]:
        failures = f", after {counted(story['failures'], 'failure')}" if story["failures"] else ""
        yield "next due", when_due(story) + failures


def when_due(page: Told) -> str:
    return "set aside" if page["set_aside"] else moment(page["due_at"]) or "every run"
