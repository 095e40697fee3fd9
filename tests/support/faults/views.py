"""What can be seen of a stage, without the ids and times by which two good runs differ."""

import hashlib
import json
import re
from collections import Counter
from contextlib import closing, suppress
from itertools import pairwise

import sqlalchemy

import thresher
from thresher.home import Home
from thresher.store import migrations
from thresher.store.database import Database

from support.faults.launcher import shape_of

_ARCHIVED = re.compile(r"\.thresher/archive/(\d+/.*\.warc|files/../\w+)")
_PUBLISHED = "SELECT 1 FROM thresher_sources WHERE publication > 0"


def published(stage):
    """What a reader may see between a fault and the next command: all old, or all new."""
    seen = {}
    for path in stage.root.glob("out/**/[!.]*.*"):
        data = path.read_bytes()
        if path.suffix == ".warc":  # its first record says when it was written
            data = data.partition(b"\r\n\r\n")[2]
        seen[path.name] = hashlib.sha256(data).hexdigest()
    if backups := thresher.backups("backups"):
        damage = [backup["damage"] for backup in thresher.verify_backups("backups", every=True)]
        seen["backup"] = backups[-1].get("parts"), [problem for problem in damage if problem]
    if schema := _old_schema():
        return seen | {"schema": schema}
    if Home.find().exists and stage.project.sql(_PUBLISHED):
        seen["records"] = _sorted(thresher.records("shop"), "sku", "price", "manual")
        seen["files"] = _sorted(thresher.records("shop", "files"), "url", "sha256")
        seen["view"] = stage.project.sql("SELECT sku, price FROM shop ORDER BY sku")
        changes = thresher.changes("shop")
        seen["changes"] = [
            [change["key"], change["change"], change["fields"]] for change in changes
        ]
    return seen


def settled(stage):
    """All that must be as after an unbroken command."""
    seen = published(stage)
    if "schema" in seen:
        return seen
    with suppress(thresher.UsageError):
        letters = thresher.dead_letters("shop", closed=True)
        seen["dead letters"] = _sorted(letters, "url", "stage", "reason", "state")
    seen |= _events(stage)
    seen["damage"] = thresher.verify_archive()["problems"]
    seen["pages"] = stage.project.sql(
        "SELECT c.url, c.body_digest FROM thresher_pages p"
        " JOIN thresher_captures c ON c.id = p.capture_id ORDER BY 1, 2"
    )
    return seen | _files(stage)


def _sorted(rows, *names):
    return sorted([str(row[name]) for name in names] for row in rows)


def _old_schema():
    """Any other reader would migrate it."""
    if not (home := Home.find()).exists:
        return None
    with closing(Database(home.database_url)) as database, database.read() as conn:
        if (revision := migrations.revision_of(conn)) in (None, migrations.REVISIONS[-1]):
            return None
        columns = sqlalchemy.inspect(conn).get_multi_columns().items()
        names = {table: [row["name"] for row in found] for (_, table), found in columns}
        return revision, names, conn.exec_driver_sql("SELECT count(*) FROM thresher_versions").all()


def _events(stage):
    """A run that is cut off is bad for its source's health, so only the last health is compared."""
    rows = stage.project.sql("SELECT type, data FROM thresher_events ORDER BY txid, id")
    events = [(type, json.loads(data)) for type, data in rows]
    health = [data for type, data in events if type == "health.changed"]
    telling = ("status", "published", "records", "pages", "created", "updated", "removed", "url")
    return {
        "health": health[-1]["after"] if health else "ok",
        "gaps in health": [(a, b) for a, b in pairwise(health) if a["after"] != b["before"]],
        **Counter(
            json.dumps([type, {name: data[name] for name in telling if name in data}])
            for type, data in events
            if type != "health.changed"
        ),
    }


def _files(stage):
    """Each segment has its row and that size, and nothing else is lying about."""
    archived, others = {}, Counter()
    for path, size in stage.sizes().items():
        if found := _ARCHIVED.fullmatch(path):
            archived[found[1]] = size
        elif not path.endswith((".db-wal", ".db-shm")):
            others[shape_of(path)] += 1
    others.update(path.name for path in stage.root.rglob(".thresher-*"))  # even an empty folder
    archived |= {entry.name: entry.size for entry in stage.bucket.entries()} if stage.bucket else {}
    downloads = {name for name in archived if name.startswith("files/")}
    segments = {(name, archived[name], "closed") for name in archived.keys() - downloads}
    rows = set(stage.project.sql("SELECT name, size, state FROM thresher_segments"))
    return {"downloads": downloads, "stray segments": segments ^ rows, **others}
