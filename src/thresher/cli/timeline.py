"""History in words: changes, the trace of a page, and that of a record."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from thresher.cli.output import as_text, duration, say
from thresher.model.errors import command, plural
from thresher.model.summary import change_in_words
from thresher.model.table import Row

Lines = Iterator[tuple[str, str]]

_LONGEST_VALUE = 60
_LONGEST_ROW = 200
_ROWS_SHOWN = 10


def moment(at: datetime | None) -> str:
    """Format a time with all its digits, so that `--as-of` can be given it."""
    return at.isoformat().replace("+00:00", "Z") if at else ""


def print_changes(changes: Iterable[Row]) -> None:
    """Print changes to records, under a heading for each publication and table."""
    count, last = 0, None
    for change in changes:
        count += 1
        if (heading := f"{_when_and_run(change)}  {change['table']}") != last:
            print(as_text(last := heading))
        print(f"  {_change(change)}")
    say(f"{plural(count, 'change')}.")


def print_page_changes(changes: Iterable[Row]) -> None:
    """Print changes to pages, each with the first rows, links and lines that differ."""
    count = 0
    for change in changes:
        count += 1
        print(as_text(f"{_when_and_run(change)}  {change['url']}  {change['summary']}"))
        for what in ("rows", "links", "lines"):
            for how, found in (change[what] or {}).items():
                for item in found[:_ROWS_SHOWN]:
                    is_row = isinstance(item, dict)
                    line = _change(item | {"change": how}) if is_row else f"{how}  {item}"
                    print(f"  {as_text(line, _LONGEST_ROW)}")
    say(f"{plural(count, 'change')}.")


def print_pages(pages: list[Row]) -> None:
    """Print the pages of a URL's trace."""
    for number, page in enumerate(pages):
        kind = f", as {page['kind']}" if page["kind"] else ""
        title = f"{page['method']} {page['url']}  in {page['source']}{kind}: {page['outcome']}"
        print("\n" * bool(number) + as_text(title))
        _print(_referrers(page), _fetches(page), _extractions(page))
        _print(_gaps(page["gaps"]), _results(page))


def print_record(record: Row) -> None:
    """Print a record's trace: each field, with the pages that gave it."""
    state = "removed; last published" if record["state"] == "removed" else record["state"]
    key = as_text(record["key"], _LONGEST_VALUE)
    print(
        as_text(f"{record['table']} {key}: {state} by run {record['run']}, {moment(record['at'])}")
    )
    if gone := record["removed"]:
        _print([("removed", f"by run {gone['run']}, {moment(gone['at'])}{_why(record)}")])
    _print(_gaps(record["gaps"], counts=False), _withheld(record["withheld"]))
    for name, field in record["fields"].items():
        print(f"{as_text(name)}: {as_text(field['value'], _LONGEST_VALUE)}")
        for page in field["from"]:
            fetched = f"{page['url']}, fetched {moment(page['fetched_at'])}"
            _print([("from", fetched), ("capture", _capture(page["capture"]))])


def _print(*groups: Iterable[tuple[str, str]]) -> None:
    for lines in groups:
        for label, text in lines:
            print(f"  {label:<12} {as_text(text)}")


def _gaps(gaps: list[Row], *, counts: bool = True) -> Lines:
    for gap in gaps[:_ROWS_SHOWN]:
        detail = f" ({as_text(gap['detail'], _LONGEST_VALUE)})" if gap["detail"] else ""
        keeps = f"; it keeps {plural(gap['rows'], 'record')}" if counts and gap["rows"] else ""
        letter = f" (dead letter {gap['letter']})" if gap["letter"] else ""
        yield "in doubt" if gap["rows"] else "gap", f"{gap['reason']}{detail}{keeps}"
        yield "  at", gap["url"] + letter
        yield "  to settle", gap["remedy"]


def _withheld(letter: Row | None) -> Lines:
    if not letter:
        return
    suspect = letter["suspect"]
    yield "withheld", "; ".join(evidence["reason"] for evidence in suspect["evidence"])
    yield "  value", change_in_words(suspect["before"], suspect["after"])
    yield "  at", f"{letter['url']} (dead letter {letter['id']})"
    accept = f"If the new value is right: {command('dead', 'dismiss', letter['id'])}"
    accepted = "It is accepted, so the next run or replay publishes it."
    yield "  to settle", accept if letter["state"] == "open" else accepted


def _why(record: Row) -> str:
    return f", as {record['why']}" if record.get("why") else ""


def _when_and_run(change: Row) -> str:
    rollback = "rollback of " if change.get("rollback") else ""
    return f"{moment(change['at'])}  {rollback}run {change['run']}"


def _change(change: Row) -> str:
    sides = {"created": [1], "removed": [0]}.get(change["change"], [0, 1])
    fields = "; ".join(
        f"{as_text(name)}: "
        + " → ".join(as_text(pair[side], _LONGEST_VALUE) or "∅" for side in sides)
        for name, pair in change.get("fields", {}).items()
    )
    line = f"{change['change']}  {as_text(change['key'], _LONGEST_VALUE)}  {fields}".rstrip()
    return f"{line}  ({change['why']})" if change.get("why") else line


def _capture(capture: Row | None) -> str:
    if capture is None or capture["pruned"]:
        return "no longer stored"
    place = f"{capture['file']} at byte {capture['offset']}" if capture["file"] else "not archived"
    return f"{capture['id']}, HTTP {capture['status']} by {capture['level']}, {place}"


def _referrers(page: Row) -> Lines:
    if body := page["body"]:
        yield "body", as_text(dict(body) if isinstance(body, tuple) else body, _LONGEST_ROW)
    for way in page["linked_from"]:
        yield "reached by", f"{way['how']} from {way['url']}" if way["url"] else "being a start"
    if page["more_links"]:
        yield "", f"and {page['more_links']:,} more"
    for skip in page["skipped"]:
        yield "skipped", skip["reason"] + (f", in run {skip['run']}" if skip["run"] else "")
    robots = page["robots"]
    age = "" if robots["age"] is None else f", by rules fetched {duration(robots['age'])} ago"
    yield "robots.txt", robots["verdict"] + age
    if block := page["host_blocked"]:
        yield "host", f"blocked by hand at {moment(block['at'])}: {block['reason']}"


def _fetches(page: Row) -> Lines:
    for visit in page["runs"]:
        held = "; the run is held" if visit["held"] else ""
        look = "a second look: " if visit["look"] else ""
        yield f"run {visit['run']}", f"{look}{visit['outcome']}, as {visit['kind']}{held}"
        for attempt in visit["attempts"]:
            errors = " <- ".join(attempt["errors"])
            status = f"HTTP {attempt['status']}" if attempt["status"] else ""
            parts = [
                attempt["outcome"] + (f" at {attempt['level']}" if attempt["level"] else ""),
                "" if status in errors else status,
                attempt["credits"] and plural(attempt["credits"], "credit"),
                errors,
            ]
            yield "  attempt", f"{moment(attempt['at'])}  {', '.join(filter(None, parts))}"
    if page["error"] and not page["runs"]:
        yield "error", page["error"]
    if page["capture"]:
        yield "capture", _capture(page["capture"])


def _extractions(page: Row) -> Lines:
    for read in page["extractions"]:
        stale = " (stale)" if read["stale"] else ""
        how = f"by run {read['run']} as {read['kind']}, version {read['version'][:12]}{stale}"
        found = f"{read['verdict']}, {plural(read['rows'], 'row')}, {plural(read['links'], 'link')}"
        if read["redirects_to"]:
            yield "extracted", f"{how}: redirects to {read['redirects_to']}"
        else:
            kept = ", and kept in doubt" if read["in_doubt"] else ""
            yield "extracted", f"{how}: {found}; {read['state']}{kept}"
        if read["capture"] != page["capture"]:
            yield "  from", _capture(read["capture"])
        for part in read["parts"][:_ROWS_SHOWN]:
            row = as_text(part["row"], _LONGEST_ROW) if part["valid"] else "rejected"
            yield "  part", f"{part['table']} {as_text(part['key'], _LONGEST_VALUE)}: {row}"
    for letter in page["dead_letters"][:_ROWS_SHOWN]:
        value = "" if letter["value"] is None else f' "{as_text(letter["value"], _LONGEST_VALUE)}"'
        yield (
            "dead letter",
            f"{letter['id']} ({letter['state']}), {letter['stage']}: {letter['reason']}{value}",
        )


def _results(page: Row) -> Lines:
    for row in page["records"][:_ROWS_SHOWN]:
        since = _why(row) if row["state"] == "removed" else f" since run {row['run']}"
        yield (
            "record",
            f"{row['table']} {as_text(row['key'], _LONGEST_VALUE)}: {row['state']}{since}",
        )
    if any(len(page[name]) > _ROWS_SHOWN for name in ("records", "dead_letters")):
        yield "", "and more, which --json lists"
    for row in page["changes"]:
        yield "change", f"{_when_and_run(row)}  {_change(row)}"
    for row in page["page_changes"]:
        yield "page change", f"{_when_and_run(row)}  {row['summary']}"
    if page["out_of_reach"]:
        yield "next due", "not while it is out of reach, as it was for the last complete run"
    elif page["due_at"] or page["due"] or page["set_aside"]:
        failures = f", after {plural(page['failures'], 'failure')}" if page["failures"] else ""
        yield "next due", when_due(page) + failures


def page_cells(page: Row) -> tuple[object, ...]:
    """Return a page's line in the table of `thresher pages`."""
    times = moment(page["checked_at"]), moment(page["changed_at"]), when_due(page)
    every = page["every"] and duration(page["every"])
    return page["url"], page["kind"], page["outcome"], *times, every, page["failures"] or None


def when_due(page: Row) -> str:
    """Say when a page is next fetched."""
    return "set aside" if page["set_aside"] else moment(page["due_at"]) or "every run"
