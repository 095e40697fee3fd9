"""Take a backup: the database as of one moment, then the parts of the archive that it names."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta

from thresher.home import Home
from thresher.model.errors import ThresherError
from thresher.ops import verification
from thresher.ops.backup import contents
from thresher.ops.backup.manifest import Blob, Item, Manifest, Rows
from thresher.ops.backup.repository import ID_FORMAT, Vault, manifest_key
from thresher.ops.verification import ArchiveFile, Problem, Verification
from thresher.store import migrations
from thresher.store.database import Database
from thresher.store.notebook import Notebook, notebook
from thresher.store.upkeep import dump

_PROBLEMS_KEPT = 100


def revision_of(home: Home) -> str:
    """A backup migrates nothing, so that it can come before an upgrade."""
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
    return revision


def take(
    home: Home, vault: Vault, confirm_lock: Callable[[], None], *, skip_damaged: bool, quick: bool
) -> tuple[Manifest, int]:
    """Also returns how many parts of the archive it had to copy."""
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(home.database_url)))
        taker = _Taker(database, vault, stack, skip_damaged=skip_damaged, quick=quick)
        problems = verification.until_steady(home.archive, taker.look)
    if not skip_damaged:
        contents.refuse(
            problems,
            "no backup was made, as the archive is not whole",
            "Put back what is named, or add --skip-damaged to back up the rest. "
            "To list all of it: thresher archive verify",
        )
    manifest = taker.manifest
    contents.refuse(
        contents.check(vault, manifest),
        "no backup was made, as it did not read back as it was written",
        f"Check the storage behind {vault.name}, then run the same command.",
    )
    confirm_lock()
    vault.write(manifest_key(manifest.id), manifest.encode())
    return vault.manifest(manifest.id), taker.copied


class _Taker:
    manifest: Manifest

    def __init__(
        self, database: Database, vault: Vault, stack: ExitStack, *, skip_damaged: bool, quick: bool
    ) -> None:
        self._database, self._vault = database, vault
        self._skip_damaged, self._quick = skip_damaged, quick
        self._known: Notebook[Item] = stack.enter_context(notebook(Item))
        self._earlier = vault.ids()
        self.copied = 0
        # If the last backup is damaged, this one relies on less of it.
        with suppress(ThresherError):
            for id in self._earlier[-1:]:
                for item in contents.items(vault, vault.manifest(id)):
                    self._remember(item)

    def look(self, expected: Verification) -> list[Problem]:
        at = datetime.now(UTC).replace(microsecond=0)
        with dump.snapshot(self._database) as conn:
            revision = migrations.revision_of(conn)
            assert revision
            tables = [
                contents.write(self._vault, table.name, table.c.keys(), dump.rows(conn, table))
                for table in dump.tables(conn)
            ]
            last_ids = dump.last_ids(conn)
            expected.take(conn)
        problems: list[Problem] = []
        archive, size = self._copy_archive(expected, problems)
        self.manifest = Manifest(
            self._id(at),
            at.isoformat().replace("+00:00", "Z"),
            revision,
            tables,
            last_ids,
            archive,
            size,
            spooled=len(expected.elsewhere),
            flaws=len({one.part for one in problems}),
            problems=[str(one) for one in problems[:_PROBLEMS_KEPT]],
        )
        return problems

    def _copy_archive(self, expected: Verification, problems: list[Problem]) -> tuple[Rows, int]:
        size = 0
        with notebook(Item) as items:
            for part in expected.parts():
                if item := self._held(part) or self._copy(expected, part, problems):
                    items.put(item.name, item)
                    size += item.size
            return contents.write(self._vault, "archive", Item._fields, items.values()), size

    def _held(self, part: ArchiveFile) -> Item | None:
        item = self._known.get(part.key)
        return item if item and self._vault.holds(item.blob, by_size=self._quick) else None

    def _copy(
        self, expected: Verification, part: ArchiveFile, problems: list[Problem]
    ) -> Item | None:
        path = self._vault.scratch / "part"
        copy, found = expected.examine(part, path)
        problems += found
        # A damaged segment still has its other records. A damaged download is of no use.
        if copy is None or (found and (part.is_download or not self._skip_damaged)):
            return None
        item = Item(part.name, copy.sha256, copy.size, is_sound=not found)
        self.copied += self._vault.store(path, Blob(*copy))
        self._remember(item)
        return item

    def _remember(self, item: Item) -> None:
        if item.is_sound:
            self._known.put(ArchiveFile(item.name, item.size).key, item)

    def _id(self, at: datetime) -> str:
        """Later than any other, even within a second, or if the clock has been set back."""
        for newest in self._earlier[-1:]:
            with suppress(ValueError, OverflowError):
                then = datetime.strptime(newest, ID_FORMAT).replace(tzinfo=UTC)
                at = max(at, then + timedelta(seconds=1))
        return at.strftime(ID_FORMAT)
