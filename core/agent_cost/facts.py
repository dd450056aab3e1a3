"""What readers find in agents' files. No fact holds dollars as the truth, or prompt or tool text."""

from typing import Annotated

from msgspec import Meta, Struct

BUCKETS = ("input", "output", "cache_read", "cache_write_5m", "cache_write_1h", "web_search")
# The last bucket counts searches, which cost dollars and are not tokens.
TOKEN_BUCKETS = BUCKETS[:-1]

MAX_COUNT = 10**10
MAX_NAME = 4096

# Readers decode into these types, so that a record past a limit is rejected as it is parsed.
Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
Name = Annotated[str, Meta(max_length=MAX_NAME)]

# A number for each of BUCKETS.
Counts = tuple[int, ...]

# What a call was for. Other tools tend to miss all but the first.
RESPONSE, COMPACTION, ADVISOR, FALLBACK, HIDDEN = "response", "compaction", "advisor", "fallback", "hidden"


class Stream(Struct, frozen=True, order=True, array_like=True, gc=False):
    """Who spent, and where. A subagent's `session` is that of the main agent at the top of its tree."""

    agent: str
    source: str
    session: str
    subagent: str = ""
    cwd: str = ""
    branch: str = ""


class Tariff(Struct, frozen=True, order=True, array_like=True, gc=False):
    """What selects a rate, besides the time and the size of the prompt. Empty means standard."""

    model: str
    provider: str = ""  # Who billed, where that may not be the model's own vendor.
    speed: str = ""
    tier: str = ""
    region: str = ""
    kind: str = RESPONSE


class Response(Struct, array_like=True, gc=False):
    """One billed response, as one line or row shows it. `agent_cost.merging` joins those with one key."""

    key: str  # Unique across agents, files and time.
    time: int
    stream: int
    tariff: int
    input: int
    output: int
    cache_read: int
    cache_write_5m: int = 0
    cache_write_1h: int = 0
    web_search: int = 0
    rank: int = 0  # The sighting with the highest rank supplies the tariff and the counts.
    finished: bool = True
    claim: int = 0  # Of equally early sightings, that with the lowest claim supplies the stream.
    witness: int = 0  # See `agent_cost.merging.witness`.

    @property
    def counts(self) -> Counts:
        return (
            self.input,
            self.output,
            self.cache_read,
            self.cache_write_5m,
            self.cache_write_1h,
            self.web_search,
        )


class CommitCall(Struct, array_like=True, gc=False):
    """A shell command that ran `git commit`. One command that reports several commits gives one each."""

    key: str
    stream: int
    started: int
    finished: int | None = None
    failed: bool = False
    sha: str = ""  # As git printed it: abbreviated, or missing for a quiet commit.
    branch: str = ""
    subject: str = ""  # As git printed it, or else as the command spelled it.
    claim: int = 0
    commits: int = 1  # How many times the command says `git commit`.


class Subagent(Struct, array_like=True, gc=False):
    """What one record says of a subagent. None means that it does not say."""

    session: str
    id: str
    parent: str | None = None  # Empty for the main agent.
    type: str | None = None
    spawn: str | None = None


class Spawn(Struct, array_like=True, gc=False):
    """A tool call that started a subagent."""

    key: str
    parent: str
    type: str | None = None
    claim: int = 0


class Boundary(Struct, array_like=True, gc=False):
    """A compaction, which cuts one transcript's stream."""

    key: str
    stream: int
    time: int
    context: int | None = None  # Tokens in the context before it.
    claim: int = 0


class Rollup(Struct, array_like=True, gc=False):
    """A client's own running total, from which `agent_cost.ledger.hidden` derives the hidden calls."""

    key: str
    stream: int
    time: int
    started: int  # Roll-ups with one start carry on from each other.
    usd: str
    counts: dict[str, Counts]  # By model.
    inherits: str  # The session whose total a fork starts from.
    opener: str  # The key of the file's first own response since its previous roll-up.


class RateLimit(Struct, array_like=True, gc=False):
    """How much of a subscription's window was used. The ledger keeps the newest."""

    agent: str
    name: str
    window_minutes: int
    time: int
    used_percent: float
    resets: int | None


class ScoredCommit(Struct, array_like=True, gc=False):
    """Who wrote a commit's added lines, as scored on one branch. None means unknown."""

    sha: str
    branch: str
    scored: int
    committed: int | None
    subject: str | None
    added: int | None
    tab_added: int | None
    composer_added: int | None
    human_added: int | None


class Cursor(Struct, array_like=True, gc=False):
    """How far a file has been read."""

    stamp: int = 0  # See `agent_cost.readonly.files.stamp`.
    offset: int = 0
    size: int = 0
    fingerprint: int = 0
    state: bytes = b""  # The reader's own.
    more: bool = False  # The reader stopped early to bound its memory, and is to be called again.


REJECTED, UNREADABLE, UNKNOWN_FORMAT = "rejected", "unreadable", "unknown_format"


class Problem(Struct, array_like=True, gc=False):
    """One kind of trouble in one file. The detail describes its first occurrence and quotes no content."""

    kind: str
    count: int
    detail: str
