"""Take a backup: the database as of one moment, then the archive files that it names."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta

from thresher.home import Home
from thresher.model.errors import ThresherError
from thresher.ops import verification
from thresher.ops.backup.manifest import ArchiveEntry, Manifest, TableDump
from thresher.ops.backup.repository import ID_FORMAT, Repository, manifest_key, raise_if_damaged
from thresher.ops.verification import ArchiveFile, Problem, Verifier
from thresher.store import migrations
from thresher.store.database import Database
from thresher.store.disk_collections import DiskDict, disk_dict
from thresher.store.maintenance import dump

_PROBLEMS_KEPT = 100


def require_database(home: Home) -> None:
    """Raise unless there is a database that this release can back up.

    A backup migrates nothing, so that it can come before an upgrade.
    """
    revision = None
    if home.exists:
        with closing(Database(home.database_url)) as database, database.read() as conn:
            revision = migrations.revision_of(conn)
    if revision is None:
        raise ThresherError(
            f"there is nothing to back up: no source has run in {home.folder}. "
            "Set THRESHER_HOME, or THRESHER_DATABASE_URL, as for `thresher run`."
        )
    migrations.require_known(revision)


def create_backup(
    home: Home,
    repository: Repository,
    confirm_lock: Callable[[], None],
    *,
    skip_damaged: bool,
    quick: bool,
) -> tuple[Manifest, int]:
    """Take a backup and read it back. Return its manifest, and how many archive files it copied."""
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(home.database_url)))
        writer = _BackupWriter(database, repository, stack, skip_damaged=skip_damaged, quick=quick)
        problems = verification.check_until_stable(home.archive, writer.write)
    if not skip_damaged:
        raise_if_damaged(
            problems,
            "no backup was made, as the archive is not whole",
            "Put back what is named, or add --skip-damaged to back up the rest. "
            "To list all of it: thresher archive verify",
        )
    manifest = writer.manifest
    raise_if_damaged(
        repository.find_damage(manifest),
        "no backup was made, as it did not read back as it was written",
        f"Check the storage behind {repository.name}, then run the same command.",
    )
    confirm_lock()
    repository.write(manifest_key(manifest.id), manifest.encode())
    return repository.manifest(manifest.id), writer.copied


class _BackupWriter:
    manifest: Manifest

    def __init__(
        self,
        database: Database,
        repository: Repository,
        stack: ExitStack,
        *,
        skip_damaged: bool,
        quick: bool,
    ) -> None:
        self._database, self._repository = database, repository
        self._skip_damaged, self._quick = skip_damaged, quick
        self._known: DiskDict[ArchiveEntry] = stack.enter_context(disk_dict(ArchiveEntry))
        self._earlier = repository.ids()
        self.copied = 0
        # If the last backup is damaged, this one relies on less of it.
        with suppress(ThresherError):
            for id in self._earlier[-1:]:
                for entry in repository.archive_entries(repository.manifest(id)):
                    self._remember(entry)

    def write(self, verifier: Verifier) -> list[Problem]:
        """Copy one snapshot of the database, and its archive. Return the archive's problems."""
        at = datetime.now(UTC).replace(microsecond=0)
        with dump.snapshot(self._database) as conn:
            revision = migrations.revision_of(conn)
            assert revision
            tables = [
                self._repository.write_table(table.name, table.c.keys(), dump.rows(conn, table))
                for table in dump.tables(conn)
            ]
            last_ids = dump.last_ids(conn)
            verifier.load(conn)
        problems: list[Problem] = []
        archive, size = self._copy_archive(verifier, problems)
        self.manifest = Manifest(
            self._next_id(at),
            at.isoformat().replace("+00:00", "Z"),
            revision,
            tables,
            last_ids,
            archive,
            size,
            spooled=len(verifier.spooled),
            flaws=len({problem.part for problem in problems}),
            problems=[str(problem) for problem in problems[:_PROBLEMS_KEPT]],
        )
        return problems

    def _copy_archive(self, verifier: Verifier, problems: list[Problem]) -> tuple[TableDump, int]:
        size = 0
        with disk_dict(ArchiveEntry) as entries:
            for file in verifier.files():
                if entry := self._already_stored(file) or self._copy(verifier, file, problems):
                    entries.put(entry.name, entry)
                    size += entry.size
            index = self._repository.write_table("archive", ArchiveEntry._fields, entries.values())
        return index, size

    def _already_stored(self, file: ArchiveFile) -> ArchiveEntry | None:
        entry = self._known.get(file.key)
        return entry if entry and self._repository.holds(entry.blob, by_size=self._quick) else None

    def _copy(
        self, verifier: Verifier, file: ArchiveFile, problems: list[Problem]
    ) -> ArchiveEntry | None:
        path = self._repository.scratch / "part"
        copy, found = verifier.copy_and_check(file, path)
        problems += found
        # A damaged segment still has its other records. A damaged download is of no use.
        if copy is None or (found and (file.is_download or not self._skip_damaged)):
            return None
        entry = ArchiveEntry(file.name, copy.sha256, copy.size, is_sound=not found)
        self.copied += self._repository.store(path, copy)
        self._remember(entry)
        return entry

    def _remember(self, entry: ArchiveEntry) -> None:
        if entry.is_sound:
            self._known.put(ArchiveFile(entry.name, entry.size).key, entry)

    def _next_id(self, at: datetime) -> str:
        """Return an id later than any other, even within a second or after a clock change."""
        for newest in self._earlier[-1:]:
            with suppress(ValueError, OverflowError):
                then = datetime.strptime(newest, ID_FORMAT).replace(tzinfo=UTC)
                at = max(at, then + timedelta(seconds=1))
        return at.strftime(ID_FORMAT)
