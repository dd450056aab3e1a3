"""Claude Code: a JSON Lines transcript for each session and each subagent."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from agent_cost.batch import Batch
from agent_cost.facts import REJECTED, Cursor, Subagent
from agent_cost.readers.claude.records import AgentMeta, Line
from agent_cost.readers.claude.transcript import NAME, Transcript
from agent_cost.readonly.files import look, open_file, printable, read_document
from agent_cost.tail import Format, Tail

__all__ = ["FOLDERS", "NAME", "SIGNS", "VENDORS", "read", "roots", "wants"]

VENDORS = ("anthropic",)
FOLDERS = {"projects": True}
SIGNS = ("projects/*/*.jsonl",)

# The second mark is in every roll-up and compaction.
_FORMAT = Format(msgspec.json.Decoder(Line, strict=False), (b'"usage"', b'Tokens"'), '{"parentUuid"')
_META = re.compile(r"([^/\\]+)[/\\]subagents[/\\](?:.*[/\\])?agent-([^/\\]+)\.meta\.json$")
_COWORK = "Claude/local-agent-mode-sessions/**/.claude"


def roots(home: Path, env: Mapping[str, str]) -> Iterator[Path]:
    chosen = [folder.strip() for folder in env.get("CLAUDE_CONFIG_DIR", "").split(",") if folder.strip()]
    yield from (Path(folder).expanduser() for folder in chosen)
    if not chosen:
        yield home / ".claude"
    config = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    yield config / "claude"
    packaged = Path(env.get("LOCALAPPDATA") or home / "AppData/Local").glob(
        "Packages/Claude_*/LocalCache/Roaming"
    )
    roaming = Path(env.get("APPDATA") or home / "AppData/Roaming")
    for desktop in (config, home / "Library/Application Support", roaming, *packaged):
        yield from desktop.glob(_COWORK)


def wants(path: str) -> bool:
    if path.endswith(".jsonl"):
        return not path.endswith(("audit.jsonl", "journal.jsonl"))
    return path.endswith((".meta.json", ".jsonl.record")) or ".jsonl.superseded-" in path


def read(path: str, source: str, cursor: Cursor, batch: Batch) -> Cursor:
    if path.endswith(".meta.json"):
        return _read_meta(path, batch)
    with open_file(path) as file:
        lines = Tail(file, _FORMAT, batch, cursor)
        transcript = Transcript(path, source, lines, batch)
        transcript.read()
        return lines.cursor(msgspec.msgpack.encode(transcript.state))


def _read_meta(path: str, batch: Batch) -> Cursor:
    cursor = Cursor(look(path)[0])
    if found := _META.search(printable(path)):
        try:
            meta = msgspec.json.decode(
                read_document(path, 2**24).decode("utf-8-sig", "replace"), type=AgentMeta
            )
        except (msgspec.DecodeError, RecursionError):
            batch.problem(REJECTED, "not a subagent's description")
        else:
            parent = meta.parent_agent_id or ("" if meta.spawn_depth == 1 else None)
            batch.subagents.append(Subagent(found[1], found[2], parent, meta.agent_type, meta.tool_use_id))
    return cursor
