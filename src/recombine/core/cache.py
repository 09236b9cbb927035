"""The one cache of features: records, each found by what computed it and from which content.

It is one SQLite file, so any number of processes can share it. Past its limit, the records that were used
longest ago go. It only ever saves time: where it cannot be used, the records are computed.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import product

from filelock import FileLock, Timeout
from xxhash import xxh3_128

from recombine.core.errors import InputError, log
from recombine.core.files import cache_root

FILE = "features.sqlite"
GIGABYTES = 10
WAIT_SECONDS = 600
_warn_once = cache(log.warning)


def content_key(maker: str, content: bytes | memoryview) -> bytes:
    hasher = xxh3_128(maker.encode())
    hasher.update(content)
    return hasher.digest()


def cached_records(
    keys: list[bytes], compute: Callable[[list[int]], Iterable[bytes]], at_once: int | None = None
) -> list[bytes]:
    """A record for each key. `compute` is given the positions of those that are missing, at most `at_once` of them."""
    found: dict[bytes, bytes] = {}
    positions = {key: position for position, key in enumerate(keys)}

    def complete(wanted: list[bytes]) -> dict[bytes, bytes]:
        missing = [key for key in wanted if key not in found]
        new = dict(zip(missing, compute([positions[key] for key in missing]), strict=True)) if missing else {}
        found.update(new)
        return new

    try:
        with _opened() as database:
            found |= _read(database, keys)
            waiting, size = [key for key in positions if key not in found], at_once or len(keys) or 1
            shares = [waiting[start : start + size] for start in range(0, len(waiting), size)]
            # The runs of a study want the same rows at the same time. Each takes the shares that no other is at,
            # and then waits for the rest.
            for timeout, share in product((0, -1), shares):
                if share[0] not in found:
                    lock = FileLock(cache_root() / "locks" / f"features-{share[0][:1].hex()}", timeout)
                    with suppress(Timeout), lock:
                        found |= _read(database, share)
                        _write(database, complete(share))
    except (OSError, sqlite3.OperationalError) as error:
        _warn_once(
            f"Features are not cached ({error}). Point RECOMBINE_CACHE at a folder with room to write."
        )
    except sqlite3.DatabaseError:  # it is damaged, and the next batch begins a new one
        (cache_root() / FILE).unlink(missing_ok=True)
    complete(list(positions))
    return [found[key] for key in keys]


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    cache_root().mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache_root() / FILE, WAIT_SECONDS)) as database:
        # The times stand apart, so that touching a record does not write its values again.
        database.executescript(
            "PRAGMA auto_vacuum = FULL;"
            "CREATE TABLE IF NOT EXISTS records (key BLOB PRIMARY KEY, blocks BLOB);"
            "CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, used REAL) WITHOUT ROWID;"
            "CREATE INDEX IF NOT EXISTS by_use ON uses (used);"
        )
        yield database


def _read(database: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, bytes]:
    among = f"key IN ({','.join('?' * len(keys))})"
    found = dict(database.execute(f"SELECT key, blocks FROM records WHERE {among}", keys))
    with database:
        database.execute(f"UPDATE uses SET used = ? WHERE {among}", [time.time(), *keys])
    return found


def _write(database: sqlite3.Connection, records: dict[bytes, bytes]) -> None:
    with database:
        database.executemany("REPLACE INTO records VALUES (?, ?)", records.items())
        database.executemany("REPLACE INTO uses VALUES (?, ?)", [(key, time.time()) for key in records])
    while (cache_root() / FILE).stat().st_size > limit():
        oldest = database.execute("SELECT key FROM uses ORDER BY used LIMIT ?", [len(records) + 1]).fetchall()
        if not oldest:
            break
        with database:
            for table in ("records", "uses"):
                database.executemany(f"DELETE FROM {table} WHERE key = ?", oldest)


def limit() -> float:
    """In bytes."""
    stated = os.environ.get("RECOMBINE_CACHE_GB") or GIGABYTES
    try:
        return float(stated) * 1e9
    except ValueError:
        raise InputError(f"RECOMBINE_CACHE_GB is a number of gigabytes, not {stated!r}.") from None
