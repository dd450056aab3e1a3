"""Writes OpenCode's storage as its clients do, and owns a database from another process."""

import json
import sqlite3
import subprocess
import sys
from contextlib import contextmanager

START = 1_790_000_000_000
MODEL = "claude-sonnet-4-6"

_SESSION = "id text PRIMARY KEY, parent_id text, directory text, version text, time_created integer"
_ROW = "session_id text, time_created integer, time_updated integer, data text"
VERSION_1 = f"""
CREATE TABLE session ({_SESSION});
CREATE TABLE message (id text PRIMARY KEY, {_ROW});
CREATE TABLE part (id text PRIMARY KEY, message_id text, {_ROW});
CREATE TABLE credential (id text PRIMARY KEY, value text);
"""
VERSION_2 = f"""
CREATE TABLE session_v2 ({_SESSION});
CREATE TABLE session_message (id text PRIMARY KEY, type text, {_ROW});
CREATE TABLE session_part (message_id text, ordinal integer, {_ROW}, PRIMARY KEY (message_id, ordinal));
"""

_OWNER = """
import json, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
db.execute("PRAGMA synchronous = OFF")
for line in sys.stdin:
    try:
        print(json.dumps(db.execute(*json.loads(line)).fetchall()), flush=True)
    except sqlite3.Error as error:
        print(json.dumps(str(error)), flush=True)
db.close()
"""


class Owner:
    """A connection in another process. It never waits for a lock, so being blocked fails the test."""

    def __init__(self, process):
        self._process = process

    def execute(self, sql, parameters=()):
        print(json.dumps([sql, parameters]), file=self._process.stdin, flush=True)
        rows = json.loads(self._process.stdout.readline())
        assert isinstance(rows, list), rows
        return rows

    def exit(self):
        self._process.stdin.close()
        assert self._process.wait() == 0

    def kill(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def owner(path, journal="WAL"):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-S", "-c", _OWNER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        connection = Owner(process)
        connection.execute(f"PRAGMA journal_mode = {journal}")
        yield connection


def connect(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA synchronous = OFF")
    return db


def reply(second, fresh=10, output=100, reasoning=0, read=0, write=0, ended=True, **fields):
    """An assistant message of release 1.19, created that many seconds after START."""
    created = START + 1000 * second
    tokens = {
        "input": fresh,
        "output": output,
        "reasoning": reasoning,
        "cache": {"read": read, "write": write},
    }
    return {
        "role": "assistant",
        "agent": "build",
        "modelID": MODEL,
        "providerID": "anthropic",
        "time": {"created": created} | ({"completed": created + 500} if ended else {}),
        "tokens": tokens | {"total": fresh + output + reasoning + read + write},
        **({"finish": "stop"} if ended else {}),
        **fields,
    }


def without_total(message):
    return message | {"tokens": {name: n for name, n in message["tokens"].items() if name != "total"}}


def version_2(message, *content):
    kept = {name: value for name, value in without_total(message).items() if name not in ("role", "modelID")}
    model = {"id": message["modelID"], "providerID": kept.pop("providerID")}
    return kept | {"model": model, "content": list(content)}


class Tables:
    """Writes rows through any connection. Each write is dated after the one before."""

    def __init__(self, db, schema=VERSION_1):
        self.db, self._clock = db, START
        self.migrate(schema)

    def migrate(self, schema):
        for statement in schema.split(";"):
            self.db.execute(statement)

    def session(self, name, second=0, parent=None, version="1.19.5", table="session", directory="/shop"):
        row = (name, parent, directory, version, START + 1000 * second)
        self.db.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?)", row)

    def message(self, name, session, data):
        self._put("message", [name, session], data)

    def message_2(self, name, session, data, kind="assistant"):
        self._put("session_message", [name, kind, session], data)

    def part(self, name, message, session, data):
        self._put("part", [name, message, session], data)

    def part_2(self, message, ordinal, session, data):
        self._put("session_part", [message, ordinal, session], data)

    def _put(self, table, keys, data):
        self._clock += 1
        row = [*keys, self._clock, self._clock, data if isinstance(data, str | bytes) else json.dumps(data)]
        self.db.execute(
            f"INSERT INTO {table} VALUES ({'?, ' * (len(row) - 1)} CAST(? AS TEXT)) "
            "ON CONFLICT DO UPDATE SET data = excluded.data, time_updated = excluded.time_updated",
            row,
        )


class Tree:
    """Writes the JSON tree, with the methods of `Tables`."""

    def __init__(self, root):
        self._storage = root / "storage"

    def session(self, name, second=0, parent=None, version="1.1.65"):
        about = {"directory": "/shop", "version": version, "time": {"created": START + 1000 * second}}
        self._put(f"session/project/{name}", about | ({"parentID": parent} if parent else {}))

    def message(self, name, session, data):
        self._put(f"message/{session}/{name}", data)

    def part(self, name, message, session, data):
        self._put(f"part/{message}/{name}", data)

    def _put(self, name, data):
        path = self._storage / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else json.dumps(data, indent=2).encode())
