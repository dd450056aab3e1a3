"""Gemini CLI: one chat file for each session and each subagent, under `tmp/<project>/chats`."""

from collections.abc import Mapping
from pathlib import Path, PurePath

from agent_cost.batch import Batch
from agent_cost.facts import Cursor

NAME = "gemini"
VENDORS = ("google",)
FOLDERS = {"tmp": True}
SIGNS = ("tmp/*/chats",)


def roots(home: Path, env: Mapping[str, str]) -> list[Path]:
    """The second is where chats go from inside the macOS sandbox."""
    home = Path(env.get("GEMINI_CLI_HOME") or home)
    return [home / ".gemini", home / ".cache" / ".gemini"]


def wants(path: str) -> bool:
    return path.endswith((".jsonl", ".json")) and "chats" in PurePath(path).parts[-3:-1]


def read(path: str, source: str, cursor: Cursor, batch: Batch) -> Cursor:
    # Every command imports every reader, so the decoders are built only when there is a file to read.
    from agent_cost.readers.gemini.files import read_chat

    return read_chat(path, source, cursor, batch)
