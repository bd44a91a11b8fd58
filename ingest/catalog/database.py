"""The catalog's file: connections, transactions, creation and migration."""

import os
import shutil
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath

from sqlalchemy import Connection as Connection
from sqlalchemy import MetaData, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from ingest.catalog.interrupts import interruptible, raise_if_interrupted
from ingest.errors import InputError, RunCommand, TurnrigError
from ingest.mounts import on_network_share

REVISION = "0003"
BUSY_LIMIT_S = 60.0
MIGRATIONS = Path(__file__).with_name("migrations")
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_REBUILD = RunCommand("repair", "rebuild it from the manifests")
_NEARLY_FULL = 1 << 20
_ADVICE = {
    sqlite3.SQLITE_FULL: "The disk is full: make room on it.",
    sqlite3.SQLITE_READONLY: "Check its permissions and its folder's, and whether the disk is mounted read-only.",
    sqlite3.SQLITE_CANTOPEN: "Check its permissions and its folder's.",
    sqlite3.SQLITE_BUSY: f"Another program has held it for {BUSY_LIMIT_S:g} s. Wait for that to end.",
    sqlite3.SQLITE_IOERR: "Check the disk, its quota and its connection.",
}
_CANNOT_WRITE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)


class CatalogDamaged(TurnrigError):
    """The catalog is missing or damaged. It can be rebuilt."""


class Catalog:
    """A store's SQLite file. It holds nothing open between transactions, so any thread or forked process may use it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stand_in: Catalog | None = None  # a migrated copy, where the catalog itself cannot be written
        self._writing = create_engine("sqlite://", creator=self._connect, poolclass=NullPool)
        self._reading = create_engine("sqlite://", creator=self._connect_to_read, poolclass=NullPool)

    def __reduce__(self) -> tuple[type["Catalog"], tuple[Path]]:
        return Catalog, (self.path,)

    def _connect(self, how: str = "mode=rw") -> sqlite3.Connection:
        database = sqlite3.connect(
            f"{sqlite_uri(self.path.absolute())}?{how}",
            uri=True,
            timeout=BUSY_LIMIT_S,
            isolation_level=None,
            check_same_thread=False,  # a stream of rows may be dropped by another thread
        )
        return interruptible(database)

    def _connect_to_read(self) -> sqlite3.Connection:
        """Even a reader makes a file beside the catalog, which a read-only or full disk refuses."""
        database = self._connect()
        try:
            database.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            database.close()
            log = self.path.with_name(f"{self.path.name}-wal")
            if _code(error) not in _CANNOT_WRITE or (log.exists() and log.stat().st_size):
                raise
            return self._connect("mode=ro&immutable=1")  # which would overlook commits that are still in the log
        return database

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """One consistent view. Except on a network share, readers and the writer do not block each other."""
        if write and self._stand_in:
            self.upgrade()
        try:
            with (self._writing if write else (self._stand_in or self)._reading).begin() as connection:
                if write:
                    # A commit must outlast a power cut, because the writer then forgets what it would roll forward.
                    connection.exec_driver_sql("PRAGMA synchronous = FULL")
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
        except DBAPIError as error:
            raise_if_interrupted(error.orig)
            if _code(error.orig) == sqlite3.SQLITE_ERROR and self._has_its_tables():
                raise  # the statement is at fault, and not the catalog
            raise self._explained(error.orig) from error

    def _has_its_tables(self) -> bool:
        try:
            with closing((self._stand_in or self)._connect_to_read()) as database:
                database.execute("SELECT version_num FROM alembic_version")
                for table in _schema().sorted_tables:
                    database.execute(f"{table.select()} LIMIT 1")
        except sqlite3.Error:
            return False
        return True

    def _explained(self, error: BaseException | None) -> TurnrigError:
        code, folder = _code(error), self.path.parent
        if not folder.is_dir():
            return TurnrigError(f"The store {folder} is gone. Check whether it was moved or its disk unmounted.")
        if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN) and shutil.disk_usage(folder).free < _NEARLY_FULL:
            code = sqlite3.SQLITE_FULL
        elif code in (*_DAMAGED, sqlite3.SQLITE_ERROR) or not self.path.exists():
            state = f"damaged ({error})" if self.path.exists() else "missing"
            return CatalogDamaged(f"The catalog {self.path} is {state}.", _REBUILD)
        return TurnrigError(f"The catalog {self.path} cannot be used: {error}.", _ADVICE.get(code))

    def suit_its_disk(self) -> None:
        """SQLite's write-ahead log needs shared memory, so a catalog on a network share does without it for good."""
        if on_network_share(self.path):
            self._set_journal_mode("DELETE")

    def _set_journal_mode(self, mode: str) -> None:
        try:
            with closing(self._connect("mode=rwc")) as database:
                database.execute(f"PRAGMA journal_mode = {mode}")
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def create(self) -> None:
        """Make the newest schema directly, which saves loading Alembic. A test holds it equal to the migrations'."""
        self._set_journal_mode("DELETE" if on_network_share(self.path) else "WAL")
        with self.transaction(write=True) as connection:
            _schema().create_all(connection)
            connection.exec_driver_sql(
                "CREATE TABLE IF NOT EXISTS alembic_version (version_num VARCHAR(32) PRIMARY KEY)"
            )
            connection.exec_driver_sql("INSERT OR IGNORE INTO alembic_version VALUES (?)", (REVISION,))

    def revision(self) -> str:
        with self.transaction() as connection:
            revision = _revision(connection)
        if revision > REVISION:  # revisions are numbered
            raise InputError(f"The catalog {self.path} is from a newer turnrig. Upgrade turnrig; nothing was changed.")
        return revision

    def check(self) -> None:
        """Read every page, and raise CatalogDamaged for the first fault."""
        with self.transaction() as connection:
            for table in _schema().sorted_tables if _revision(connection) == REVISION else ():
                connection.execute(table.select().limit(1)).all()
            verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        if verdict != "ok":
            raise CatalogDamaged(f"The catalog {self.path} is damaged.", _REBUILD)

    def upgrade(self, *, to_read: bool = False) -> None:
        """Migrate an older catalog in one transaction, after copying it.

        Where it cannot be written, `to_read` migrates a temporary copy instead, which readers then use."""
        if to_read and self._stand_in:
            return
        self._stand_in = None
        if (revision := self.revision()) == REVISION:
            return
        try:
            with self.transaction(write=True) as connection:
                if _revision(connection) == revision:  # or another turnrig was first
                    self._back_up(self.path.with_name(f"{self.path.name}.{revision or 'empty'}.backup"))
                    _migrate(connection)
        except TurnrigError as error:
            if isinstance(error, CatalogDamaged) or not to_read:
                raise
            self._stand_in = self._migrated_copy()

    def _migrated_copy(self) -> "Catalog":
        folder = Path(tempfile.mkdtemp(prefix="turnrig-"))
        weakref.finalize(self, _remove_copy, folder, os.getpid())
        copy = Catalog(folder / self.path.name)
        self._copy_to(copy.path)
        with copy.transaction(write=True) as connection:
            _migrate(connection)
        return copy

    def _back_up(self, backup: Path) -> None:
        if shutil.disk_usage(backup.parent).free < self.path.stat().st_size:
            raise TurnrigError(f"The catalog must be migrated, and {backup} cannot be written: the disk is too full.")
        self._copy_to(backup)

    def _copy_to(self, path: Path) -> None:
        try:
            with closing(self._connect_to_read()) as source, closing(sqlite3.connect(path)) as target:
                source.backup(target)
        except sqlite3.Error as error:
            raise TurnrigError(f"The catalog must be migrated, and {path} cannot be written: {error}.") from error


def sqlite_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so a path such as \\\\nas\\lab keeps its server after an empty one."""
    rest = path.as_uri().removeprefix("file:")
    return f"file:{rest}" if rest.startswith("///") else f"file://{rest}"


def _remove_copy(folder: Path, maker: int) -> None:
    if os.getpid() == maker:  # and not in a forked worker
        shutil.rmtree(folder, ignore_errors=True)


def _schema() -> MetaData:
    """Readers do without it, and so without loading the ORM."""
    from ingest.catalog.tables import SeriesTable

    return SeriesTable.metadata


def _revision(connection: Connection) -> str:
    return str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or "")


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise CatalogDamaged(f"The catalog names no known revision ({error}).", _REBUILD) from error


def _code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
