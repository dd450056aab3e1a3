"""Collects the facts of a few files, which then enter the ledger together with their cursors."""

from functools import lru_cache
from hashlib import blake2b

from msgspec import Struct, field, msgpack

from agent_cost.facts import (
    REJECTED,
    Boundary,
    CommitCall,
    Cursor,
    Problem,
    RateLimit,
    Response,
    Rollup,
    ScoredCommit,
    Spawn,
    Stream,
    Subagent,
    Tariff,
)
from agent_cost.merging import merged
from agent_cost.times import EARLIEST, LATEST


class FileReport(Struct, array_like=True):
    """The outcome of reading one file."""

    path: bytes
    agent: str
    cursor: Cursor
    restarted: bool = False  # The file was rewritten, and has been read again from its start.
    problems: dict[str, Problem] = field(default_factory=dict)
    sessions: set[str] = field(default_factory=set)
    source: str = ""
    from_start: bool = False  # So its problems replace those counted before.


class Batch(Struct, array_like=True):
    """Readers append to the lists, and use the methods for the rest."""

    files: list[FileReport] = field(default_factory=list)
    streams: dict[int, Stream] = field(default_factory=dict)
    tariffs: dict[int, Tariff] = field(default_factory=dict)
    responses: dict[str, Response] = field(default_factory=dict)
    commit_calls: list[CommitCall] = field(default_factory=list)
    subagents: list[Subagent] = field(default_factory=list)
    spawns: list[Spawn] = field(default_factory=list)
    boundaries: list[Boundary] = field(default_factory=list)
    rollups: list[Rollup] = field(default_factory=list)
    rate_limits: list[RateLimit] = field(default_factory=list)
    scored_commits: list[ScoredCommit] = field(default_factory=list)

    def stream(self, stream: Stream) -> int:
        number = identity(stream)
        self.streams[number] = stream
        self.files[-1].sessions.add(stream.session)
        return number

    def tariff(self, tariff: Tariff) -> int:
        number = identity(tariff)
        self.tariffs[number] = tariff
        return number

    def add(self, response: Response) -> None:
        if not EARLIEST <= response.time < LATEST:
            self.problem(REJECTED, "a response is dated outside the years 2000 to 2199")
            return
        seen = self.responses.setdefault(response.key, response)
        if seen is not response:
            self.responses[response.key] = merged(seen, response, self.streams)

    def problem(self, kind: str, detail: str) -> None:
        """Counts trouble in the file being read."""
        self.files[-1].problems.setdefault(kind, Problem(kind, 0, detail)).count += 1


@lru_cache(maxsize=4096)
def identity(fact: Stream | Tariff) -> int:
    """A number that worker processes agree on without asking the ledger."""
    return int.from_bytes(blake2b(msgpack.encode(fact), digest_size=8).digest(), signed=True)
