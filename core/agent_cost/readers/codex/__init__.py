"""Codex: the CLI, the desktop app and the IDE extension all write one rollout file for each thread."""

import os
from collections.abc import Mapping
from pathlib import Path

from agent_cost.batch import Batch
from agent_cost.facts import Cursor

NAME = "codex"
VENDORS = ("openai",)
FOLDERS = {"sessions": True, "archived_sessions": True}
SIGNS = ("sessions/*/*/*/rollout-*", "*/*/*/rollout-*", "rollout-*.jsonl*", "archived_sessions")


def roots(home: Path, env: Mapping[str, str]) -> list[Path]:
    return [Path(env.get("CODEX_HOME") or home / ".codex")]


def wants(path: str) -> bool:
    return path.endswith((".jsonl", ".jsonl.zst")) and os.path.basename(path).startswith("rollout-")


def read(path: str, source: str, cursor: Cursor, batch: Batch) -> Cursor:
    # Every command imports every reader, so the decoders are built only when there is a file to read.
    from agent_cost.readers.codex.files import read_rollout

    return read_rollout(path, source, cursor, batch)
