import os
import sqlite3
import threading
from contextlib import closing

import pytest

from agent_cost.readonly.databases import read_database
from tests.support.opencode import owner


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd ?#% name" / "app.db"


def fill(db):
    db.execute("CREATE TABLE notes (n, padding)")
    db.execute("CREATE TABLE credential (value)")
    db.execute("INSERT INTO notes VALUES (1, '')")
    db.execute("PRAGMA wal_checkpoint")
    db.execute("INSERT INTO notes VALUES (2, '')")


def query(path, sql="SELECT n FROM notes", tables=("notes",)):
    return read_database(str(path), tables, lambda db: [row[0] for row in db.rows(sql)])


def traces(folder):
    """The folder's own time shows a file that came and went."""
    times = {file: (file.stat().st_mtime_ns, file.stat().st_ctime_ns) for file in [folder, *folder.iterdir()]}
    return times, {file: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("journal", ["WAL", "DELETE", "PERSIST"])
@pytest.mark.parametrize("fate", ["runs", "truncated its log", "exited", "killed", "lost its index"])
def test_every_committed_row_is_read_without_a_trace(path, journal, fate):
    with owner(path, journal) as db:
        fill(db)
        if fate == "truncated its log":
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        elif fate == "exited":
            db.exit()
        elif fate != "runs":
            db.kill()
        if fate == "lost its index":
            path.with_name("app.db-shm").unlink(missing_ok=True)
        before = traces(path.parent)
        assert query(path) == [1, 2]
        assert traces(path.parent) == before


def test_a_log_beside_an_empty_database_is_not_deleted(path):
    """SQLite deletes such a log, even when it opens the database read-only."""
    with owner(path) as db:
        fill(db)
        db.kill()
    path.write_bytes(b"")
    before = traces(path.parent)
    assert read_database(str(path), ["notes"], lambda db: db.tables) == set()
    assert traces(path.parent) == before


def test_the_log_of_a_linked_database_is_found(path, tmp_path):
    with owner(path) as db:
        fill(db)
        (tmp_path / "link.db").symlink_to(path)
        assert query(tmp_path / "link.db") == [1, 2]


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_the_owner_writes_checkpoints_and_exits_during_a_read_which_is_then_repeated(path, journal):
    with owner(path, journal) as db:
        fill(db)
        seen = []

        def read(database):
            rows = database.rows("SELECT n FROM notes")
            seen.append(next(rows))
            if len(seen) == 1:
                db.execute("UPDATE notes SET n = n + 10")
                [[blocked, _, _]] = db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                assert not blocked
                db.exit()
            return [seen[-1], *rows]

        assert read_database(str(path), ["notes"], read) == [(11,), (12,)]
    assert os.listdir(path.parent) == ["app.db"]


def test_an_uncommitted_write_in_the_log_is_not_read(path):
    with owner(path) as db:
        fill(db)
        for statement in (
            "PRAGMA cache_size = 1",
            "BEGIN",
            "UPDATE notes SET n = 0, padding = zeroblob(1e6)",
        ):
            db.execute(statement)
        assert query(path) == [1, 2]


def test_a_half_overwritten_database_is_refused_and_not_rolled_back(path):
    with owner(path, "DELETE") as db:
        fill(db)
        for statement in (
            "PRAGMA cache_size = 1",
            "BEGIN",
            "UPDATE notes SET n = 0, padding = zeroblob(1e6)",
        ):
            db.execute(statement)
        db.kill()
    before = traces(path.parent)
    with pytest.raises(OSError, match="middle of a write"):
        query(path)
    assert traces(path.parent) == before


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_no_read_mixes_two_transactions_of_a_busy_owner(path, journal):
    with owner(path, journal) as db:
        db.execute("PRAGMA wal_autocheckpoint = 150")
        db.execute("CREATE TABLE notes (n, padding)")
        db.execute("INSERT INTO notes SELECT 0, zeroblob(3000) FROM json_each(?)", [str([0] * 60)])
        done = threading.Event()

        def write():
            while not done.wait(0.001):
                db.execute("UPDATE notes SET n = n + 1")

        writer = threading.Thread(target=write)
        writer.start()
        states = set()
        try:
            while len(states) < 25 and writer.is_alive():
                try:
                    values = query(path)
                except OSError as error:
                    values = str(error)
                if "middle of a write" not in values:
                    assert values == values[:1] * 60
                    states.add(values[0])
        finally:
            done.set()
            writer.join()
        assert len(states) == 25


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT value FROM credential",
        "SELECT count(*) FROM credential",
        "SELECT n FROM notes WHERE EXISTS (SELECT 1 FROM credential)",
        "SELECT value FROM disguise",
        "DELETE FROM notes",
        "PRAGMA journal_mode = DELETE",
        "ATTACH ':memory:' AS other",
    ],
)
def test_only_the_named_tables_can_be_queried(path, sql):
    with owner(path) as db:
        fill(db)
        db.execute("CREATE VIEW disguise AS SELECT value FROM credential")
        with pytest.raises(OSError, match="AuthError"):
            query(path, sql, tables=["notes", "disguise"])


def test_a_credential_database_is_refused_behind_a_link(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.vscdb", isolation_level=None)) as db:
        fill(db)
    (tmp_path / "app.db").symlink_to(tmp_path / "state.vscdb")
    with pytest.raises(PermissionError):
        query(tmp_path / "app.db")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no FIFOs here")
@pytest.mark.parametrize("suffix", ["", "-wal", "-journal"])
def test_a_fifo_is_refused_without_waiting(path, suffix):
    with owner(path) as db:
        fill(db)
    fifo = path.with_name(path.name + suffix)
    fifo.unlink(missing_ok=True)
    os.mkfifo(fifo)
    with pytest.raises(OSError, match="Not a regular file"):
        query(path)


@pytest.mark.parametrize("damage", [lambda content: b"text " * 999, lambda content: content[:4200]])
def test_a_damaged_database_is_an_os_error(path, damage):
    with owner(path) as db:
        fill(db)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(OSError, match="Not a readable database"):
        query(path)
