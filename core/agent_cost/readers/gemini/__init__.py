"""Gemini CLI: one chat file for each session and each subagent, under `tmp/<project>/chats`."""

from collections.abc import Mapping
from pathlib import Path, PurePath

from agent_cost.batch import Batch
from agent_cost.facts import Cursor

NAME = "gemini"
VENDORS = ("google",)
FOLDERS = {"tmp": True}
SIGNS = ("tmp/*/chats", "*/chats/session-*", "chats/session-*", "session-*.json*")


def roots(home: Path, env: Mapping[str, str]) -> list[Path]:
    """The second is where chats go from inside the macOS sandbox."""
    home = Path(env.get("GEMINI_CLI_HOME") or home)
    return [home / ".gemini", home / ".cache" / ".gemini"]


def wants(path: str) -> bool:
    if not path.endswith((".jsonl", ".json")):
        return False
    place = PurePath(path)
    return place.name.startswith("session-") or is_subagent(place) or place.match("chats/*.jsonl")


def is_subagent(place: PurePath) -> bool:
    """A subagent's chat is in a folder named after its session."""
    return place.parent.parent.name == "chats" and not place.name.startswith("session-")


def read(path: str, source: str, cursor: Cursor, batch: Batch) -> Cursor:
    # Every command imports every reader, so the decoders are built only when there is a file to read.
    from agent_cost.readers.gemini.files import read_chat

    return read_chat(path, source, cursor, batch)
