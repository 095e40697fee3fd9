"""Rows written by hand, so that one thing alone stands between each of them and gc."""

import os
import time

import pytest
from sqlalchemy import Boolean, LargeBinary, Text, insert, select

from thresher.api import reports
from thresher.archive import downloads
from thresher.home import Home
from thresher.store import leases, schema

DAY = 86_400
OLD, HELD, UNENDED, LAST_FULL, LAST = range(1, 6)
BLANKS = {Text: "", LargeBinary: b"", Boolean: False}


@pytest.fixture
def rows(project, each_database):
    """A source with five runs and three publications, all from 1970."""
    with Home.find().open() as database:
        rows = Rows(database)
        rows.add("sources", id=1, name="shop", revision=b"r", publication=3)
        rows.add("sources", id=2, name="shared")
        summary = {"options": "{}", "ended_at": 1}
        rows.add("runs", id=OLD, **summary)
        rows.add("runs", id=HELD, held=True, **summary)
        rows.add("runs", id=UNENDED, options="{}", started_at=time.time())
        rows.add("runs", id=LAST_FULL, complete=True, **summary)
        rows.add("runs", id=LAST, options='{"kind":"url"}', ended_at=1)
        for id in (1, 2, 3):
            rows.add("publications", id=id, published_at=1)
        yield rows


class Rows:
    def __init__(self, database):
        self.database = database

    def add(self, name, /, **values):
        table = getattr(schema, name)
        needed = [c for c in table.c if not c.nullable and c is not table.autoincrement_column]
        usual = {"source_id": 1, "run_id": OLD}
        blank = {c.name: usual.get(c.name, BLANKS.get(type(c.type), 0)) for c in needed}
        with self.database.write() as conn:
            conn.execute(insert(table), blank | values)

    def read(self, name, **values):
        """A capture, an extraction and a part, all with this name for an id."""
        id = name.encode()
        self.add("captures", id=id, **values)
        self.add("extractions", id=id, capture_id=id, **values)
        self.add("parts", extraction_id=id)
        return id

    def left(self, column):
        with self.database.read() as conn:
            return {v.decode() if isinstance(v, bytes) else v for v in conn.scalars(select(column))}


def test_each_need_alone_keeps_a_capture(rows):
    add, read, now = rows.add, rows.read, time.time()
    read("drop: nothing names it")
    read("recent", fetched_at=now)
    for name, until in (("current", None), ("rollback", 3), ("drop: past", 2)):
        id = read(f"{name} version")
        add("versions", record_id=id, since=1, until=until, extraction_id=id)
        id = read(f"{name} published")
        add("published_pages", page=id, since=1, until=until, extraction_id=id)
    add("versions", source_id=2, extraction_id=read("shared version"))
    add("pages", id=b"a", seen_run=LAST_FULL, extraction_id=read("last extraction"))
    add("pages", id=b"b", seen_run=LAST_FULL, capture_id=read("only capture: last"))
    add("pages", id=b"forgotten", seen_run=OLD, extraction_id=read("drop: unreached"))
    for page in (b"rollback published", b"lettered", b"job", b"skip"):
        add("pages", id=page, seen_run=OLD, capture_id=read(f"only capture: {page.decode()}"))
    add("runs", id=0, options="{}", ended_at=now)
    add("pages", id=b"lately", seen_run=0, capture_id=read("only capture: reached lately"))
    add("jobs", id=20, run_id=HELD, page=b"job")
    add("skips", run_id=LAST, page=b"skip")
    for id, state, fate in ((10, "open", ""), (11, "dismissed", "drop: ")):
        letter = read(f"{fate}only capture: letter")
        page = b"lettered" if state == "open" else b"forgotten"
        add("dead_letters", page=page, state=state, job_id=id, capture_id=letter)
        add("jobs", id=id, page=page, extraction_id=read(f"{fate}letter's job"))
        add("attempts", job_id=id, capture_id=read(f"{fate}only capture: attempt"))
    for run in (OLD, HELD, UNENDED, LAST_FULL, LAST):
        fate = "drop: " if run == OLD else ""
        add("jobs", id=run, run_id=run, extraction_id=read(f"{fate}job of {run}"))
        add("captures", id=f"{fate}only capture: by {run}".encode(), run_id=run)
        add(
            "extractions",
            id=read(f"{fate}only capture: read by {run}") + b"!",
            run_id=run,
            capture_id=f"{fate}only capture: read by {run}".encode(),
        )
        add("log", run_id=run)
    for at, fate in ((now, ""), (1, "drop: ")):
        sides = {"old_extraction_id": read(f"{fate}before"), "extraction_id": read(f"{fate}after")}
        add("page_changes", at=at, **sides)
    captures, versions = rows.left(schema.captures.c.id), rows.left(schema.versions.c.extraction_id)

    reports.gc()

    kept = {name for name in captures if not name.startswith("drop")}
    assert rows.left(schema.captures.c.id) == kept
    assert rows.left(schema.parts.c.extraction_id) == {n for n in kept if "only capture" not in n}
    assert rows.left(schema.versions.c.extraction_id) == versions
    assert rows.left(schema.jobs.c.id) == {HELD, UNENDED, LAST_FULL, LAST, 10, 20}
    assert rows.left(schema.attempts.c.job_id) == {10}
    assert rows.left(schema.log.c.run_id) == {HELD, UNENDED, LAST_FULL, LAST}
    assert rows.left(schema.page_changes.c.at) == {now}
    assert "forgotten" not in rows.left(schema.pages.c.id)
    assert rows.left(schema.published_pages.c.until) == {None, 3}


def test_each_publication_within_the_retention_can_be_rolled_back(rows):
    for id in (4, 5):
        rows.add("publications", id=id, published_at=time.time())
    for until in (3, 4):
        id = rows.read(f"until {until}")
        rows.add("published_pages", page=id, since=1, until=until, extraction_id=id)
    reports.gc()
    assert rows.left(schema.captures.c.id) == {"until 4"}


def test_only_idle_hosts_and_old_ledgers_go(rows):
    now = time.time()
    hosts = {
        "idle": {},
        "queue of a pruned run": {},
        "queue": {},
        "lately": {"next_send_at": now - DAY},
        "wait": {"next_send_at": now + DAY},
        "lease": {"owner": leases.new_owner(), "lease_until": now + DAY},
    }
    for name, values in hosts.items():
        rows.add("hosts", name=name, **values)
        rows.add("robots", origin=name, host=name)
        rows.add("levels", host=name)
    rows.add("queues", run_id=OLD, host="queue of a pruned run")
    rows.add("queues", run_id=UNENDED, host="queue")
    for age in (399, 402):
        rows.add("spending", day=int(now // DAY) - age, credits=age)

    assert reports.gc("shop", dry_run=True)["hosts"] == 0
    assert reports.gc(dry_run=True)["hosts"] == reports.gc()["hosts"] == 2
    for column in (schema.hosts.c.name, schema.robots.c.host, schema.levels.c.host):
        assert rows.left(column) == {"queue", "lately", "wait", "lease"}
    assert rows.left(schema.spending.c.credits) == {399}
    assert reports.gc(keep_jobs=0)["hosts"] == 1


def test_a_download_stays_while_any_source_or_live_run_may_name_it(rows):
    folder = Home.find().archive.folder

    def stored(text, age=DAY):
        path = folder / downloads.store(folder, text.encode()).segment
        os.utime(path, (time.time() - age,) * 2)
        return path

    named, rowed, spare, new = stored("a"), stored("b"), stored("c"), stored("d", age=10)
    rows.add("sources", id=3, name="other", revision=b"r")
    rows.add("segments", name="3/1-a.warc", source_id=3, state="closed")
    (folder / "3").mkdir()
    (folder / "3/1-a.warc").write_text("a record")
    rows.add("captures", id=b"c", source_id=3, body_segment=downloads.name_for(named.name))
    rows.add("extractions", id=b"e", run_id=LAST)
    rows.add("parts", extraction_id=b"e", table_name="_files", data=f'{{"sha256":"{rowed.name}"}}')
    live = {"owner": leases.new_owner(), "lease_until": time.time() + DAY}
    rows.add("runs", id=9, source_id=3, options="{}", started_at=time.time() - 60)
    rows.add("leases", resource="run 9", **live)
    partials = [folder / "files/partial" / name for name in ("1-abandoned", "3-in-hand")]
    for partial in partials:
        partial.parent.mkdir(exist_ok=True)
        partial.write_text("half")
    named.rename(named.with_suffix(".doomed"))  # as a killed gc leaves it

    assert reports.gc("shop", keep_archive=0)["files"] == 1
    assert reports.gc(keep_archive=0)["busy"] == ["other"]
    assert [path.exists() for path in (named, rowed, new, spare)] == [True, True, True, False]
    assert [path.exists() for path in partials] == [False, True]
    assert not downloads.delete_if_older(new, before=time.time() - DAY) and new.exists()
