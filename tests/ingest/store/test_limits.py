"""The limits and errors of SQLite, Arrow and the disk, as their documents give them."""

import errno
import os
import signal
import sqlite3
import stat
import sys
from contextlib import ExitStack

import pyarrow.parquet as pq
import pytest

from ingest.catalog import indexing
from ingest.catalog.database import Catalog
from ingest.catalog.scratch import Scratch
from ingest.export.run import export
from ingest.model.names import GridKey
from ingest.store import Store
from ingest.store.files import Files
from turnrig import open_store

KEY = GridKey("main", "car", 1, 7)


def test_commit_writes_only_the_rows_that_changed(store):
    opened = Store(store)
    whole = opened.manifest(KEY)
    indexing.index_all(opened.catalog, [whole.replace(images=whole.images[:-1])])
    with opened.catalog.transaction(write=True) as connection:
        indexing.index(connection, whole)
        assert connection.exec_driver_sql("SELECT total_changes()").scalar() == 2  # the image, and its series
    assert {row.sha256 for row in open_store(store).query()} == {image.sha256 for image in whole.images}


def test_long_filters_keep_to_the_999_variables_of_an_older_sqlite(store, monkeypatch):
    connect = Catalog._connect

    def limited(catalog, *how):
        database = connect(catalog, *how)
        database.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        return database

    monkeypatch.setattr(Catalog, "_connect", limited)
    chosen = open_store(store).query(category=["car", *map(str, range(2000))], instance=range(2000))
    assert len(list(chosen)) == 8


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX timer")
@pytest.mark.parametrize("database", ["catalog", "scratch"])
def test_ctrl_c_ends_a_long_statement(store, database):
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), ExitStack() as stack:
            if database == "catalog":
                run = stack.enter_context(Store(store).catalog.transaction()).exec_driver_sql
            else:
                run = stack.enter_context(Scratch())._database.execute
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            run(ENDLESS)
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_store_may_lie_in_a_folder_whose_name_means_something_in_a_uri(store, tmp_path):
    name = "a?mode=memory #1 %41 é".replace("?", "" if sys.platform == "win32" else "?")
    assert open_store(store.rename(tmp_path / name)).status().images == 8


def test_full_temporary_folder_ends_an_import_with_its_cause(turnrig, draw, tmp_path, monkeypatch):
    connect = sqlite3.connect

    def cramped(path, **options):
        database = connect(path, **options)
        database.execute("PRAGMA max_page_count = 6")
        return database

    draw(tmp_path / "photos/cat/a.png")
    for n in range(40):
        (tmp_path / f"photos/cat/{n:0200}.png").touch()
    monkeypatch.setattr(sqlite3, "connect", cramped)
    status, told = turnrig("import", tmp_path / "photos", "--store", tmp_path / "store")
    assert (status, "SQLITE_TMPDIR" in told["error"], (tmp_path / "store").exists()) == (1, True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows syncs no folder")
def test_disk_that_cannot_sync_a_folder_is_written_and_one_that_fails_is_not(tmp_path, monkeypatch):
    code = errno.EINVAL

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    Files().replace(tmp_path / "share/a", b"kept")
    assert (tmp_path / "share/a").read_bytes() == b"kept"
    code = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        Files().replace(tmp_path / "share/a", b"new")


def test_large_images_make_small_row_groups(store, tmp_path, monkeypatch):
    monkeypatch.setattr("ingest.export.formats.parquet._BYTES_A_GROUP", 1)
    export(open_store(store).query(), tmp_path / "out", "parquet")
    found = pq.read_metadata(tmp_path / "out/data/train-000000.parquet")
    assert (found.num_rows, found.num_row_groups) == (8, 8)
