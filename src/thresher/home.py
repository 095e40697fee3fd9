"""The home: the folder, the database and the bucket in which thresher keeps its state."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL

from thresher.archive import disk
from thresher.archive.bucket import Bucket
from thresher.archive.bucket_address import BucketAddress
from thresher.archive.captures import Archive
from thresher.model import filesystem
from thresher.model.errors import UsageError
from thresher.model.filesystem import make_folder, sync_folders
from thresher.settings import settings, warn_of_dotenv
from thresher.store import migrations
from thresher.store.database import Database, database_url

# The names of what a home holds.
FOLDERS = ("archive", "spool")
FILES = ("thresher.db", "search.db", "search.lock", "cookies.key", "webhooks.key")
STORED = re.compile("|".join([*map(re.escape, FOLDERS + FILES), r"(thresher|search)\.db[.-].*"]))


@dataclass(frozen=True)
class Home:
    """The locations of one installation's state. Nothing is opened or created until it is asked
    for.
    """

    folder: Path
    database_url: URL
    s3: BucketAddress | None = None

    @classmethod
    def find(cls, folder: str | os.PathLike[str] | None = None, *, quiet: bool = False) -> "Home":
        """Return the home in that folder, or the usual one, with the servers that are set.

        Unless `quiet`, it warns of settings that were written in `./.env` to no effect.
        """
        if not quiet:
            warn_of_dotenv()
        path = home_folder(folder)
        return cls(path, database_url_of(path), BucketAddress.find())

    @classmethod
    def embedded(cls, folder: Path) -> "Home":
        """Return the home that keeps everything in this folder, whatever servers are set."""
        folder = folder.absolute()
        return cls(folder, URL.create("sqlite", database=str(folder / "thresher.db")))

    @property
    def archive(self) -> Archive:
        """A new reader of the archive. With a bucket, its folder is the spool."""
        if self.s3 is None:
            return Archive(self.folder / "archive")
        return Archive(self.folder / "spool", Bucket(self.s3), earlier=self.folder / "archive")

    @property
    def exists(self) -> bool:
        """Whether there is a database to open. PostgreSQL is taken to exist.

        A folder that cannot be looked into is an error, where `Path.exists` may call it absent.
        """
        if (url := self.database_url).drivername == "sqlite":
            try:
                Path(url.database or "").stat()
            except (FileNotFoundError, NotADirectoryError):
                return False
            except OSError as error:
                raise UsageError(
                    f"cannot read {url.database}: {error.strerror}. "
                    "Run as the user who owns it, or set THRESHER_HOME to another folder."
                ) from error
        return True

    @contextmanager
    def open(self, *, migrate: bool = False) -> Iterator[Database]:
        """Open the database for the block, creating the folder and the tables if need be.

        SQLite is migrated at once, and PostgreSQL only with `migrate`.
        """
        try:
            if not self.folder.is_dir():
                _create_folder(self.folder)
        except OSError as error:
            raise UsageError(
                f"cannot make the folder {self.folder}: {error.strerror}. "
                "Set THRESHER_HOME to one that can be written."
            ) from error
        self._make_private()
        database = Database(self.database_url)
        try:
            migrations.prepare(database, migrate=migrate)
            yield database
        finally:
            database.close()

    def _make_private(self) -> None:
        """Close the home to other users. The user, or release 0.1, may have left it open."""
        filesystem.make_private(self.folder, STORED)
        if self.database_url.drivername == "sqlite":
            file = Path(self.database_url.database or "").absolute()
            filesystem.make_private(file.parent, re.compile(f"{re.escape(file.name)}(-.*)?"))
            filesystem.make_private_file(file)


def home_folder(given: str | os.PathLike[str] | None) -> Path:
    """Return the folder given, else THRESHER_HOME, else ./.thresher."""
    return Path(given or settings.home or ".thresher").expanduser().absolute()


def database_url_of(folder: Path) -> URL:
    """Return THRESHER_DATABASE_URL, else the URL of the SQLite file in a home's folder."""
    written = settings.database_url
    return database_url(written) if written else Home.embedded(folder).database_url


def _create_folder(folder: Path) -> None:
    """Create the folder and its .gitignore in one step, so that no crash leaves it to git."""
    make_folder(folder.parent)
    with disk.temporary_folder(folder.parent) as draft:
        with disk.atomic_write(draft / ".gitignore") as file:
            file.write(b"*\n")
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another process has made it
                raise
    sync_folders(folder.parent)
