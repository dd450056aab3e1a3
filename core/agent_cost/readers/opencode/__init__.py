"""OpenCode's three generations of storage: a tree of JSON files, and two sets of tables in one database."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from agent_cost.batch import Batch
from agent_cost.facts import Cursor

NAME = "opencode"
VENDORS = ("anthropic", "openai", "google")
FOLDERS = {"": False, os.path.join("storage", "message"): True}
SIGNS = ("opencode*.db", "storage/message")


def roots(home: Path, env: Mapping[str, str]) -> Iterable[Path]:
    """OpenCode follows the XDG layout on every system. `OPENCODE_DB` may be relative to its folder."""
    data = Path(env.get("XDG_DATA_HOME") or home / ".local" / "share", "opencode")
    return dict.fromkeys([data, (data / (env.get("OPENCODE_DB") or "opencode.db")).parent])


def wants(path: str) -> bool:
    folder, name = os.path.split(path)
    if name.endswith(".json"):
        return os.path.dirname(folder).endswith(os.path.join("storage", "message"))
    chosen = os.path.basename(os.environ.get("OPENCODE_DB", ""))
    return name == chosen or (name.startswith("opencode") and name.endswith(".db"))


def read(path: str, source: str, cursor: Cursor, batch: Batch) -> Cursor:
    if path.endswith(".json"):
        from agent_cost.readers.opencode.tree import read_message

        return read_message(path, source, cursor, batch)
    from agent_cost.readers.opencode.tables import read_tables

    return read_tables(path, source, cursor, batch)
