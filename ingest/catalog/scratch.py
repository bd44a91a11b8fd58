"""Temporary tables for an import or a merge, so that its memory does not grow with its source."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from ingest.catalog.interrupts import interruptible, raise_if_interrupted
from ingest.errors import Resume, TurnrigError

_SERIES = "category, instance, background, variant"
_OF_SERIES = "category = ? AND instance IS ? AND background IS ? AND variant = ?"


class Scratch:
    """A database that is on disk beyond a few megabytes, and gone with the process."""

    def __init__(self) -> None:
        self._database = interruptible(sqlite3.connect(""))
        self._database.execute("CREATE TABLE name (name TEXT PRIMARY KEY, part) WITHOUT ROWID")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._database.close()
        raise_if_interrupted(error)
        if isinstance(error, sqlite3.OperationalError):
            raise TurnrigError(
                f"The list of the source's files cannot be kept in the temporary folder: {error}. "
                "Make room there, or name another in SQLITE_TMPDIR.",
                Resume(),
            ) from error

    def set_names(self, names: Iterable[tuple[str, int]]) -> None:
        """The photographs of one set, each with the part of it that it is in."""
        self._database.execute("DELETE FROM name")
        self._database.executemany("INSERT OR IGNORE INTO name VALUES (?, ?)", names)

    def part_of(self, name: str) -> int | None:
        found = self._database.execute("SELECT part FROM name WHERE name = ?", (name,)).fetchone()
        return int(found[0]) if found else None


class FileTable(Scratch):
    """A source's files, and the labels of those that are images. `labels` names their columns."""

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__()
        self._labels = ", ".join(labels)
        self._insertion = f"INSERT INTO entry VALUES (0, {'?, ' * len(labels)}?, ?)"
        self._database.execute("CREATE TABLE file (path, file, marker)")
        self._database.execute("CREATE TABLE mask (key TEXT, path, file, owner, disputed)")
        self._database.execute("CREATE INDEX masks ON mask (key)")
        self._database.execute(f"CREATE TABLE entry (part, {self._labels}, path, file)")

    def add_files(self, files: Iterable[tuple[str, str, bool]]) -> None:
        """Each one's path within the source, where it can be read, and whether it is a marker instead of an image."""
        self._database.executemany("INSERT INTO file VALUES (?, ?, ?)", files)

    def files(self, *, markers: bool = False) -> Iterator[tuple[str, str]]:
        return self._database.execute("SELECT path, file FROM file WHERE marker = ?", (markers,))

    def add_masks(self, masks: Iterable[tuple[str, str, str]]) -> int:
        """Each one's key, path and file. They are no longer among the files. Returns how many there were."""
        count = self._database.executemany("INSERT INTO mask VALUES (?, ?, ?, NULL, 0)", masks).rowcount
        self._database.execute("DELETE FROM file WHERE path IN (SELECT path FROM mask)")
        return count

    def claim_masks(self, key: str, owner: str) -> list[tuple[str, str, int]]:
        """The path and the file of each mask with this key, and whether two owners have claimed it."""
        claim = "UPDATE mask SET disputed = disputed OR ifnull(owner, :by) != :by, owner = :by WHERE key = :key"
        self._database.execute(claim, {"by": owner, "key": key})
        return self._database.execute("SELECT path, file, disputed FROM mask WHERE key = ?", (key,)).fetchall()

    def unclaimed_masks(self) -> Iterator[str]:
        return (path for (path,) in self._database.execute("SELECT path FROM mask WHERE owner IS NULL"))

    def add_entries(self, entries: Iterable[Sequence[object]]) -> int:
        """Each one's labels, path and file. They replace any earlier ones. Returns how many there were."""
        self._database.execute("DROP INDEX IF EXISTS named")
        self._database.execute("DELETE FROM entry")
        count = self._database.executemany(self._insertion, entries).rowcount
        self._database.execute(f"CREATE INDEX named ON entry ({_SERIES}, name) WHERE name != ''")
        return count

    def distinct(self, label: str) -> list[Any]:
        query = f"SELECT DISTINCT {label} FROM entry WHERE {label} NOTNULL ORDER BY 1"
        return [value for (value,) in self._database.execute(query)]

    def largest(self, label: str) -> int | None:
        (found,) = self._database.execute(f"SELECT max({label}) FROM entry").fetchone()
        return None if found is None else int(found)

    def named_series(self) -> list[tuple[Any, ...]]:
        """The category, instance, background and variant of each set of photographs."""
        return self._database.execute(f"SELECT DISTINCT {_SERIES} FROM entry WHERE name != ''").fetchall()

    def deal(self, series: Sequence[object], parts: Iterator[int]) -> None:
        """Put a set's entries into the parts that `set_names` gave. Each new name takes the next of `parts`."""
        run, own = self._database.execute, f"{_OF_SERIES} AND name != ''"
        new = run(
            f"SELECT DISTINCT name FROM entry WHERE {own} AND name NOT IN (SELECT name FROM name) ORDER BY 1", series
        )
        self._database.executemany("INSERT INTO name VALUES (?, ?)", ((name, next(parts)) for (name,) in new))
        run(f"UPDATE entry SET part = (SELECT part FROM name WHERE name.name = entry.name) WHERE {own}", series)

    def entries(self, *, mosaics: bool) -> Iterator[tuple[Any, ...]]:
        """Each one's part, labels, path and file. Those of one series follow each other, and within it one image's."""
        query = f"SELECT * FROM entry WHERE (role = 'mosaic') = ? ORDER BY {_SERIES}, part, {self._labels}, path"
        return self._database.execute(query, (mosaics,))
