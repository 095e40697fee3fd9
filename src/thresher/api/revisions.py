"""The database's revision: see it, raise it and lower it."""

from contextlib import closing
from typing import NamedTuple

from sqlalchemy import Connection

from thresher.api.lookup import Folder
from thresher.crawl.archive_location import prepare_archive
from thresher.home import Home
from thresher.model.errors import ThresherError, TooOld, UsageError
from thresher.model.table import Row
from thresher.store import migrations
from thresher.store.database import Database
from thresher.store.migrations import REVISIONS, stepping
from thresher.store.postgres import grants

_FIRST_WITH_A_BUCKET = "0008"


class Step(NamedTuple):
    old: str | None  # None for an empty database
    new: str


def migrate(*, home: Folder = None) -> Step:
    """It also revokes unasked grants, and makes a missing bucket if there is no archive yet."""
    place = Home.find(home)
    old = _current(place)
    with place.open(migrate=True) as database:
        with database.write() as conn:
            migrations.lock(conn)
            grants.revoke_unasked(conn)
        prepare_archive(database, place.archive, will_write=False)
    return Step(old, REVISIONS[-1])


def unasked_roles(*, home: Folder = None) -> list[str]:
    """The roles whose grants `migrate` would revoke."""
    place = Home.find(home)
    if _current(place) not in REVISIONS:
        return []
    with closing(Database(place.database_url)) as database, database.read() as conn:
        return sorted({one.role for one in grants.unasked(grants.every(conn))})


def history(*, home: Folder = None) -> list[Row]:
    """Oldest first. The revision of a newer thresher comes last, with no title."""
    current = _current(Home.find(home))
    titles: dict[str, str | None] = {**migrations.titles()}
    if current:
        titles.setdefault(current, None)
    reached = list(titles).index(current) if current else -1
    return [
        {"revision": revision, "title": title, "applied": n <= reached, "current": n == reached}
        for n, (revision, title) in enumerate(titles.items())
    ]


def down(revision: str | None = None, *, force: bool = False, home: Folder = None) -> Step:
    """By default one step. It is done whole or not at all, and loses data only with `force`."""
    place = Home.find(home)
    if _current(place) is None:
        raise ThresherError("the database is empty, so there is nothing to undo.")
    with closing(Database(place.database_url)) as database, database.write() as conn:
        current = migrations.lock(conn) or ""
        target = _target(current, revision)
        if target == current:
            return Step(current, target)
        stepping.shut_out(conn)
        if alive := stepping.at_work(conn):
            who = ", ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in alive.items())
            raise ThresherError(f"the database is in use, by {who}. Stop them first.")
        if not force and (lost := _losses(conn, place, current, target)):
            raise ThresherError(
                f"going down from {current} to {target} would lose:\n"
                + "".join(f"  {one}\n" for one in lost)
                + "Nothing is changed. Take a backup, then add --yes."
            )
        stepping.step(conn, target)
    return Step(current, target)


def _current(place: Home) -> str | None:
    """Not through `Home.open`, which would make the tables or migrate them."""
    if not place.exists:
        return None
    with closing(Database(place.database_url)) as database, database.read() as conn:
        return migrations.revision_of(conn)


def _target(current: str, asked: str | None) -> str:
    if current not in REVISIONS:
        raise TooOld(f"this database is from a newer thresher ({current}). Step down with that.")
    if asked is None:
        if current == REVISIONS[0]:
            raise ThresherError(f"the database is at {current}, and there is no earlier revision.")
        return REVISIONS[REVISIONS.index(current) - 1]
    if (target := asked.zfill(4)) not in REVISIONS:
        raise UsageError(f'there is no revision "{asked}". See: thresher db history')
    if target > current:
        raise UsageError(f"the database is at {current}, below {target}. Run: thresher db migrate")
    return target


def _losses(conn: Connection, place: Home, current: str, target: str) -> list[str]:
    lost = [f"{what}: {n:,}" for what, n in stepping.losses(conn, current, target).items()]
    if target < _FIRST_WITH_A_BUCKET <= current:
        # Without a bucket an open segment is in its place already.
        states = ("open", "sealed") if place.s3 else ("sealed",)
        if waiting := stepping.count_segments(conn, states):
            lost.append(f"segments that wait in a spool to be uploaded: {waiting:,}")
        if place.s3 and stepping.count_segments(conn, ("closed",)):
            lost.append(f"the use of {place.s3}, since a thresher that old reads no bucket")
    return lost
