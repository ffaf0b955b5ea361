"""The embedded store: one SQLite file, which several processes may share."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from postprior.errors import Incompatible, StoreUnavailable
from postprior.store.protocol import (
    LOG_PAGE_BYTES,
    LOG_PAGE_ENTRIES,
    ORIGIN,
    Change,
    Entry,
    Gap,
    Index,
    Key,
    LogPosition,
    Space,
    Stale,
)

_APPLICATION_ID = int.from_bytes(b"PPri")
_STAGED = "staged_"
_KEY_PAGE = 500
_ABOVE_ALL = b"\xff"  # Index entries start with a time, whose first byte is zero.
_TABLES = {
    "cells": "(space TEXT, key BLOB, value BLOB NOT NULL, PRIMARY KEY (space, key))",
    "marks": "(name TEXT, mark BLOB, PRIMARY KEY (name, mark)) WITHOUT ROWID",
    "log": "(position INTEGER PRIMARY KEY, id BLOB NOT NULL, payload BLOB)",
}


class SqliteStore:
    """The `Store` protocol on a file. A commit is on disk when it returns."""

    def __init__(self, path: Path, timeout_seconds: float = 5.0) -> None:
        self._prefix = ""
        self._lock = threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            self._db = sqlite3.connect(
                path, timeout=timeout_seconds, isolation_level=None, check_same_thread=False
            )
            self._adopt(path)
            self._share(timeout_seconds)
        except (OSError, sqlite3.Error) as error:
            raise Incompatible(f"cannot open {path} as a store: {error}") from error

    def _adopt(self, path: Path) -> None:
        owner, tables = self._db.execute(
            "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
        ).fetchone()
        if owner != _APPLICATION_ID:
            if tables:
                raise Incompatible(f"{path} is another program's database; choose another --store")
            self._db.execute("PRAGMA page_size = 16384")
            with self._transaction("IMMEDIATE") as db:
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                self._create_tables(self._prefix)

    def _share(self, timeout_seconds: float) -> None:
        # Two processes may open a new file at once, and SQLite does not wait for this lock.
        deadline = time.monotonic() + timeout_seconds
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA journal_size_limit = 67108864")

    def _create_tables(self, prefix: str) -> None:
        for name, columns in _TABLES.items():
            self._db.execute(f"CREATE TABLE IF NOT EXISTS {prefix}{name} {columns}")
        if self._db.execute(f"SELECT 1 FROM {prefix}log LIMIT 1").fetchone() is None:
            self._db.execute(f"INSERT INTO {prefix}log VALUES (?, ?, NULL)", ORIGIN)

    @contextmanager
    def _transaction(self, mode: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                self._db.execute(f"BEGIN {mode}")
                yield self._db
        except sqlite3.DatabaseError as error:
            raise StoreUnavailable(f"the store's file failed: {error}") from error

    def _head(self) -> LogPosition:
        query = f"SELECT position, id FROM {self._prefix}log ORDER BY position DESC LIMIT 1"
        return LogPosition(*self._db.execute(query).fetchone())

    def _holds(self, position: LogPosition) -> bool:
        query = f"SELECT 1 FROM {self._prefix}log WHERE position = ? AND id = ?"
        return self._db.execute(query, position).fetchone() is not None

    def _append(self, position: LogPosition, payload: bytes | None) -> None:
        self._db.execute(f"INSERT INTO {self._prefix}log VALUES (?, ?, ?)", (*position, payload))

    def _rows(self, keys: Sequence[Key], prefix: str) -> list[bytes | None]:
        query = f"SELECT value FROM {prefix}cells WHERE space = ? AND key = ?"
        return [row and row[0] for row in (self._db.execute(query, k).fetchone() for k in keys)]

    def commit(self, change: Change) -> LogPosition:
        prefix = self._prefix
        with self._transaction("IMMEDIATE") as db:
            if change.after is not None and not self._holds(change.after):
                raise Stale
            if self._rows(list(change.expect), prefix) != list(change.expect.values()):
                raise Stale
            head = self._head()
            if change.payload is not None:
                head = LogPosition.at(head.number + 1)
                self._append(head, change.payload)
            db.executemany(
                f"DELETE FROM {prefix}cells WHERE space = ? AND key = ?",
                (key for key, value in change.rows.items() if value is None),
            )
            db.executemany(
                f"INSERT OR REPLACE INTO {prefix}cells VALUES (?, ?, ?)",
                (
                    (*key, value + b"%d" % head.number if key == change.stamp else value)
                    for key, value in change.rows.items()
                    if value is not None
                ),
            )
            db.executemany(f"DELETE FROM {prefix}marks WHERE name = ? AND mark = ?", change.remove)
            db.executemany(f"INSERT OR IGNORE INTO {prefix}marks VALUES (?, ?)", change.add)
            return head

    def read(self, keys: Sequence[Key]) -> tuple[LogPosition, list[bytes | None]]:
        with self._transaction():
            return self._head(), self._rows(keys, self._prefix)

    def keys(self, space: Space) -> Iterator[list[bytes]]:
        query = f"SELECT key FROM {self._prefix}cells WHERE space = ? AND key > ? ORDER BY key"
        last = b""
        while True:
            with self._transaction() as db:
                page = [key for (key,) in db.execute(f"{query} LIMIT {_KEY_PAGE}", (space, last))]
            if not page:
                return
            yield page
            last = page[-1]

    def index_entries(
        self, index: Index, limit: int, *, below: bytes | None = None, newest: bool = False
    ) -> list[bytes]:
        query = (
            f"SELECT mark FROM {self._prefix}marks WHERE name = ? AND mark < ? "
            f"ORDER BY mark {'DESC' if newest else 'ASC'} LIMIT ?"
        )
        with self._transaction() as db:
            return [entry for (entry,) in db.execute(query, (index, below or _ABOVE_ALL, limit))]

    def count(self, index: Index, *, below: bytes | None = None) -> int:
        query = f"SELECT count(*) FROM {self._prefix}marks WHERE name = ? AND mark < ?"
        with self._transaction() as db:
            return int(db.execute(query, (index, below or _ABOVE_ALL)).fetchone()[0])

    def follow(self, after: LogPosition) -> tuple[LogPosition, list[Entry]]:
        query = f"SELECT * FROM {self._prefix}log WHERE position > ? ORDER BY position LIMIT ?"
        with self._transaction() as db:
            if not self._holds(after):
                raise Gap
            entries, size = [], 0
            for number, entry_id, payload in db.execute(query, (after.number, LOG_PAGE_ENTRIES)):
                entries.append(Entry(LogPosition(number, entry_id), payload))
                size += len(payload)
                if size >= LOG_PAGE_BYTES:
                    break
            return self._head(), entries

    def trim(self, through: int, expect: Mapping[Key, bytes | None]) -> None:
        log = f"{self._prefix}log"
        with self._transaction("IMMEDIATE") as db:
            unchanged = self._rows(list(expect), self._prefix) == list(expect.values())
            if unchanged and through <= self._head().number:
                db.execute(f"DELETE FROM {log} WHERE position < ?", (through,))
                db.execute(f"UPDATE {log} SET payload = NULL WHERE position = ?", (through,))

    def staging(self) -> "SqliteStore":
        staged = object.__new__(SqliteStore)
        staged._db, staged._lock, staged._prefix = self._db, self._lock, _STAGED
        with self._transaction("IMMEDIATE") as db:
            for name in _TABLES:
                db.execute(f"DROP TABLE IF EXISTS {_STAGED}{name}")
            self._create_tables(_STAGED)
        return staged

    def promote(self, replacing: LogPosition, head: LogPosition, expect: tuple[Key, bytes]) -> None:
        with self._transaction("IMMEDIATE") as db:
            if self._head() != replacing or self._rows([expect[0]], _STAGED) != [expect[1]]:
                raise Stale
            for name in _TABLES:
                db.execute(f"DROP TABLE {name}")
                db.execute(f"ALTER TABLE {_STAGED}{name} RENAME TO {name}")
            db.execute("DELETE FROM log")
            self._append(head, None)
            self._create_tables(_STAGED)

    def risks(self) -> dict[str, str]:
        return {}

    def close(self) -> None:
        with self._lock:
            self._db.close()
