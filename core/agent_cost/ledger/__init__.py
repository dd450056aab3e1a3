"""The SQLite file that outlives the transcripts."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from agent_cost.errors import UserError

FILE_NAME = "ledger.sqlite"
APPLICATION_ID = int.from_bytes(b"ACEx")
# The script at index n turns format n into format n + 1. Once released, a script never changes.
MIGRATIONS = ["schema.sql"]

_OLDEST_SQLITE = (3, 35)
_PATIENCE_SECONDS = 5
_BEGIN_READING = "PRAGMA cache_size = -2000; PRAGMA temp_store = FILE; BEGIN"
# An import writes all over the index of keys, which needs this cache at a million responses.
_BEGIN_WRITING = "PRAGMA cache_size = -44000; PRAGMA temp_store = MEMORY; BEGIN IMMEDIATE"
_SETTINGS = ("page_size = 16384", "synchronous = NORMAL", "journal_size_limit = 8000000")


class DamagedLedgerError(UserError):
    pass


class Ledger:
    """One connection, for one thread. With no folder, it is a scratch ledger that leaves nothing behind."""

    def __init__(self, state_dir: Path | None) -> None:
        self.path = state_dir / FILE_NAME if state_dir else Path("a scratch ledger")
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise UserError(f"This Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed")
        with explained(self.path):
            if state_dir and not self.path.exists():
                state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not os.listdir(state_dir):
                    with suppress(PermissionError):
                        state_dir.chmod(0o700)
                self.path.touch(mode=0o600)
            name = self.path if state_dir else ""
            self.db = sqlite3.connect(name, timeout=_PATIENCE_SECONDS, isolation_level=None)
            try:
                self._prepare()
            except BaseException:
                self.db.close()
                raise

    def __enter__(self) -> "Ledger":
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All of the block is committed, or none. Inside another such block, it joins that one."""
        with self._transaction(_BEGIN_WRITING):
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Every query in the block sees the same ledger, and none blocks a writer."""
        with self._transaction(_BEGIN_READING):
            yield

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.db.execute(sql, parameters).fetchone()
        return row and row[0]

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.db.execute(sql, parameters)]

    def recall(self, name: str, default: Any = None) -> Any:
        value = self.value("SELECT value FROM meta WHERE name = ?", name)
        return default if value is None else value

    def remember(self, name: str, value: object) -> None:
        self.db.execute("REPLACE INTO meta VALUES (?, ?)", (name, value))

    @contextmanager
    def exporting(self) -> Iterator[None]:
        """Held by the one process that may change the export state, until it ends in any way."""
        path = self.path.with_name("daemon.lock")
        with explained(path):
            if not path.exists():
                path.touch(mode=0o600)
            lock = sqlite3.connect(path, timeout=0)
        with closing(lock):
            try:
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                raise UserError(f"Another agent-cost daemon is already using {self.path} ({error})") from None
            # What a scrape has seen must outlast a power cut.
            self.db.execute("PRAGMA synchronous = FULL")
            yield

    def faults(self) -> list[str]:
        """What SQLite finds wrong with the file."""
        with explained(self.path):
            return [line for line in self.column("PRAGMA integrity_check(10)") if line != "ok"]

    def back_up(self, target: Path) -> None:
        """Writes a consistent copy, even while another process writes."""
        with explained(target):
            target.touch(mode=0o600, exist_ok=False)
            try:
                with closing(sqlite3.connect(target)) as copy:
                    self.db.backup(copy)
                    copy.execute("PRAGMA journal_mode = DELETE")
                    with copy:
                        # Restored counters would be lower than those already scraped, so they start afresh.
                        copy.execute("DELETE FROM meta WHERE name = 'epoch'")
            except BaseException:
                target.unlink()
                raise

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self.db.in_transaction:
            yield
            return
        with explained(self.path), self.db:
            self._patiently(begin)
            yield

    def _prepare(self) -> None:
        version = self._version()
        for setting in _SETTINGS:
            self.db.execute(f"PRAGMA {setting}")
        self._patiently("PRAGMA journal_mode = WAL")
        if version < len(MIGRATIONS):
            with self.writing():
                for script in MIGRATIONS[self._version() :]:
                    self._run((Path(__file__).parent / script).read_text(encoding="utf-8"))
                self.db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self.db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _patiently(self, script: str) -> None:
        """Waits out another process's import, in short turns since SQLite's wait cannot be interrupted."""
        while True:
            try:
                self.db.executescript(script)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
            else:
                return

    def _run(self, script: str) -> None:
        """`executescript` would commit first, and a migration must be all or nothing."""
        for statement in script.split(";\n"):
            self.db.execute(statement)

    def _version(self) -> int:
        application, version, tables = self.db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (tables or application):
            raise UserError(f"{self.path} is not an agent-cost ledger. It has been left as it is.")
        if version > len(MIGRATIONS):
            raise UserError(
                f"{self.path} has format {version}, from a newer release; this one reads up to "
                f"{len(MIGRATIONS)}. Upgrade agent-cost. The file has been left as it is."
            )
        return int(version)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns what can go wrong with a file on disk into a message."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
            raise
        raise UserError(f"Cannot use {path}: {error}. What was already recorded is safe.") from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        raise DamagedLedgerError(
            f"{path} is damaged ({error}) and has been left as it is. Restore a backup, "
            "or move it aside to start a new ledger from the transcripts that remain."
        ) from error
    except OSError as error:
        raise UserError(f"Cannot use {error.filename or path}: {error.strerror}") from error
