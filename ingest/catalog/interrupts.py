"""Lets Ctrl-C end a long SQLite statement, such as sorting a million rows."""

import sqlite3

_STEPS = 200_000  # of SQLite's virtual machine: some milliseconds


def interruptible(database: sqlite3.Connection) -> sqlite3.Connection:
    """Python handles a signal only while it runs Python code, so SQLite calls some now and then."""
    database.set_progress_handler(lambda: False, _STEPS)
    return database


def raise_if_interrupted(error: BaseException | None) -> None:
    """`sqlite3` swallows the KeyboardInterrupt, and reports an interrupted statement instead."""
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
        raise KeyboardInterrupt from None
