"""The database's revision: see it, raise it and lower it."""

from contextlib import closing
from typing import NamedTuple

from thresher.api.lookup import Folder
from thresher.crawl.archive_location import prepare_archive
from thresher.home import Home
from thresher.model.errors import ThresherError, TooOld, UsageError, plural
from thresher.model.table import Row
from thresher.store import migrations
from thresher.store.database import Database
from thresher.store.migrations import REVISIONS, downgrade
from thresher.store.postgres import grants


class RevisionChange(NamedTuple):
    """The database's revision before and after a command."""

    old: str | None  # None for an empty database
    new: str


def migrate(*, home: Folder = None) -> RevisionChange:
    """Create the tables, or bring them up to date.

    It also revokes unasked grants, and makes a missing bucket if there is no archive yet.
    """
    place = Home.find(home)
    old = _current(place)
    with place.open(migrate=True) as database:
        with database.write() as conn:
            migrations.lock(conn)
            grants.revoke_unasked(conn)
        prepare_archive(database, place.archive, will_write=False)
    return RevisionChange(old, REVISIONS[-1])


def unasked_roles(*, home: Folder = None) -> list[str]:
    """Return the roles whose grants `migrate` would revoke."""
    place = Home.find(home)
    if _current(place) not in REVISIONS:
        return []
    with closing(Database(place.database_url)) as database, database.read() as conn:
        return sorted({grant.role for grant in grants.unasked(grants.all_grants(conn))})


def history(*, home: Folder = None) -> list[Row]:
    """List the revisions, oldest first. That of a newer thresher comes last, with no title."""
    current = _current(Home.find(home))
    titles: dict[str, str | None] = {**migrations.titles()}
    if current and migrations.is_unreleased(current):
        titles = {current: "From before release 0.1.", **titles}
    elif current:
        titles.setdefault(current, None)
    reached = list(titles).index(current) if current else -1
    return [
        {"revision": revision, "title": title, "applied": n <= reached, "current": n == reached}
        for n, (revision, title) in enumerate(titles.items())
    ]


def down(
    revision: str | None = None, *, force: bool = False, home: Folder = None
) -> RevisionChange:
    """Undo migrations, by default one: whole or not at all, and losing data only with `force`."""
    place = Home.find(home)
    if _current(place) is None:
        raise ThresherError("the database is empty, so there is nothing to undo.")
    with closing(Database(place.database_url)) as database, database.write() as conn:
        current = migrations.lock(conn) or ""
        target = _target(current, revision)
        if target == current:
            return RevisionChange(current, target)
        downgrade.lock_leases(conn)
        if alive := downgrade.live_processes(conn):
            who = ", ".join(plural(n, noun) for noun, n in alive.items())
            raise ThresherError(f"the database is in use, by {who}. Stop them first.")
        if not force and (lost := downgrade.losses(conn, current, target)):
            raise ThresherError(
                f"going down from {current} to {target} would lose:\n"
                + "".join(f"  {what}: {count:,}\n" for what, count in lost.items())
                + "Nothing is changed. Take a backup, then add --yes."
            )
        downgrade.run(conn, target)
    return RevisionChange(current, target)


def _current(place: Home) -> str | None:
    """Read the revision without `Home.open`, which would make the tables or migrate them."""
    if not place.exists:
        return None
    with closing(Database(place.database_url)) as database, database.read() as conn:
        return migrations.revision_of(conn)


def _target(current: str, asked: str | None) -> str:
    if migrations.is_unreleased(current):
        migrations.require_known(current)
    if current not in REVISIONS:
        raise TooOld(f"this database is from a newer thresher ({current}). Step down with that.")
    if asked is None:
        if current == REVISIONS[0]:
            raise ThresherError(f"the database is at {current}, and there is no earlier revision.")
        return REVISIONS[REVISIONS.index(current) - 1]
    if (target := asked.zfill(4)) not in REVISIONS:
        if target.isdecimal() and int(target) and migrations.is_unreleased(target):
            raise UsageError(
                f"no release had revision {target}. The earliest is {REVISIONS[0]}, of release 0.1."
            )
        raise UsageError(f'there is no revision "{asked}". See: thresher db history')
    if target > current:
        raise UsageError(f"the database is at {current}, below {target}. Run: thresher db migrate")
    return target
