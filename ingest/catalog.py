"""The catalog's file: connections, transactions, creation and migration."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError
from sqlmodel import SQLModel

from ingest import tables
from ingest.errors import InputError, TurnrigError

BUSY_LIMIT_S = 60.0
MIGRATIONS = Path(__file__).with_name("migrations")


class CatalogDamaged(TurnrigError):
    pass


class Catalog:
    """Holds nothing open between transactions, so any thread or forked process may use it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.absolute().as_uri()}?mode=rw",
            uri=True,
            timeout=BUSY_LIMIT_S,
            isolation_level=None,
            check_same_thread=False,  # a stream of rows may be dropped by another thread
        )

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """One consistent view. Readers and the writer do not block each other."""
        try:
            with self._engine.begin() as connection:
                if write:
                    # A commit must outlast a power cut, because the writer then forgets what it would roll forward.
                    connection.exec_driver_sql("PRAGMA synchronous = FULL")
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
        except DBAPIError as error:
            raise self._explained(error.orig) from error

    def _explained(self, error: BaseException | None) -> TurnrigError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR) or not self.path.exists():
            state = f"damaged ({error})" if self.path.exists() else "missing"
            return CatalogDamaged(
                f"The catalog {self.path} is {state}. `turnrig repair` rebuilds it from the manifests."
            )
        return TurnrigError(f"The catalog {self.path} cannot be used: {error}.")

    def create(self) -> None:
        """Make the newest schema directly, which saves loading Alembic. A test holds it equal to the migrations'."""
        try:
            with closing(sqlite3.connect(self.path)) as database:
                database.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            raise self._explained(error) from error
        with self.transaction(write=True) as connection:
            SQLModel.metadata.create_all(connection)
            connection.exec_driver_sql(
                "CREATE TABLE IF NOT EXISTS alembic_version (version_num VARCHAR(32) PRIMARY KEY)"
            )
            connection.exec_driver_sql("INSERT OR IGNORE INTO alembic_version VALUES (?)", (tables.REVISION,))

    def revision(self) -> str:
        with self.transaction() as connection:
            revision = str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or "")
        if revision > tables.REVISION:  # revisions are numbered
            raise InputError(f"The catalog {self.path} is from a newer turnrig. Upgrade turnrig; nothing was changed.")
        return revision

    def upgrade(self) -> None:
        """Migrate an older catalog in one transaction, after copying it."""
        revision = self.revision()
        if revision == tables.REVISION:
            return
        from alembic import command
        from alembic.config import Config

        backup = self.path.with_name(f"{self.path.name}.{revision or 'empty'}.backup")
        with closing(self._connect()) as source, closing(sqlite3.connect(backup)) as target:
            source.backup(target)
        with self.transaction(write=True) as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")
