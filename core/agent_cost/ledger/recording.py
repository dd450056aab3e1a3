"""Writes facts into the ledger, and notes what they outdate."""

from functools import cache
from itertools import chain

import msgspec
from msgspec.structs import astuple

from agent_cost.batch import Batch, FileReport
from agent_cost.facts import BUCKETS, UNREADABLE, Response, Stream
from agent_cost.ledger import Ledger
from agent_cost.merging import merged
from agent_cost.times import LATEST, SECOND

COUNTS = ", ".join(BUCKETS)
RESPONSE_COLUMNS = ", ".join(Response.__struct_fields__)
# The id of the last response that the daemon has credited.
WATERMARK = "credited_through"

# One statement for many rows takes a third less time than one for each.
_ROWS_PER_INSERT = 32


def _slots(fact: type[msgspec.Struct]) -> str:
    return ", ".join("?" * len(fact.__struct_fields__))


@cache
def _insertion(rows: int) -> str:
    return "INSERT OR IGNORE INTO responses VALUES " + ", ".join([f"(NULL, {_slots(Response)})"] * rows)


def _precedence(row: str, time: str) -> str:
    owner = f"SELECT source || char(1) || session || char(1) || subagent FROM streams WHERE id = {row}.stream"
    return f"({row}.{time}, {row}.claim, ({owner}))"


def _better_claim(table: str, time: str) -> str:
    """Settles copies of a record as `merging` does copies of a response, so that they stay together."""
    return f"{_precedence('excluded', time)} < {_precedence(table, time)}"


def _either(column: str) -> str:
    return f"{column} = coalesce(min({column}, excluded.{column}), {column}, excluded.{column})"


# How each list of a batch enters its table. No result depends on the order of arrival.
_CONFLICTS = {
    "commit_calls": [
        f"SET stream = excluded.stream, started = excluded.started, claim = excluded.claim "
        f"WHERE {_better_claim('commit_calls', 'started')}",
        "SET (finished, failed, sha, branch, subject, commits) = (excluded.finished, excluded.failed, "
        "excluded.sha, excluded.branch, excluded.subject, excluded.commits) "
        f"WHERE (excluded.finished, sha) < (coalesce(finished, {LATEST}), excluded.sha)",
    ],
    "boundaries": [
        "SET stream = excluded.stream, time = excluded.time, claim = excluded.claim "
        f"WHERE {_better_claim('boundaries', 'time')}"
    ],
    "subagents": [f"SET {_either('parent')}, {_either('type')}, {_either('spawn')}"],
    "spawns": [
        "SET parent = excluded.parent, claim = excluded.claim "
        "WHERE (excluded.claim, excluded.parent) < (claim, parent)"
    ],
    "rollups": [
        "SET (stream, time, inherits, opener) = (excluded.stream, excluded.time, excluded.inherits, "
        "excluded.opener) WHERE (excluded.time, opener, excluded.stream) < (time, excluded.opener, stream)"
    ],
    "rate_limits": [
        "SET time = excluded.time, used_percent = excluded.used_percent, resets = excluded.resets "
        "WHERE (excluded.time, excluded.used_percent) > (time, used_percent)"
    ],
    "scored_commits": [
        "SET (scored, committed, subject, added, tab_added, composer_added, human_added) = (excluded.scored, "
        "excluded.committed, excluded.subject, excluded.added, excluded.tab_added, excluded.composer_added, "
        "excluded.human_added) WHERE excluded.scored >= scored"
    ],
}


class Streams(dict[int, Stream]):
    """Looks streams up in the ledger as they are asked for."""

    def __init__(self, ledger: Ledger) -> None:
        self._db = ledger.db

    def __missing__(self, number: int) -> Stream:
        sql = f"SELECT {', '.join(Stream.__struct_fields__)} FROM streams WHERE id = ?"
        return self.setdefault(number, Stream(*self._db.execute(sql, (number,)).fetchone()))


class Recorder:
    """Lives for one write transaction."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self._db = ledger, ledger.db
        self.outdated: dict[int, int] = {}  # The time from which each stream's totals must be redone.
        self.reclose_from = LATEST  # The time from which commits must be matched again.
        self._watermark = ledger.recall(WATERMARK, 0)

    def record(self, batch: Batch) -> None:
        self._db.executemany(
            f"INSERT OR IGNORE INTO streams VALUES (?, {_slots(Stream)}, NULL, NULL)",
            [(number, *astuple(stream)) for number, stream in batch.streams.items()],
        )
        self._db.executemany(
            "INSERT OR IGNORE INTO tariffs VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(number, *astuple(tariff)) for number, tariff in batch.tariffs.items()],
        )
        streams = Streams(self.ledger)
        for number, old in self._insert([*batch.responses.values()]):
            self._revise(number, old, merged(old, batch.responses[old.key], streams))
        self._other_facts(batch)
        self._files(batch.files)

    def restate(self, responses: dict[str, Response]) -> None:
        """Records derived responses, which replace their earlier figures and can go down."""
        for number, old in self._insert([*responses.values()]):
            self._revise(number, old, responses[old.key])

    def outdate(self, stream: int, time: int) -> None:
        self.outdated[stream] = min(time, self.outdated.get(stream, time))

    def _insert(self, responses: list[Response]) -> list[tuple[int, Response]]:
        """Inserts the new responses, and returns the ledger's row for each of the others."""
        last = self.ledger.value("SELECT coalesce(max(id), 0) FROM responses")
        known: dict[str, tuple[int, Response]] = {}
        for start in range(0, len(responses), _ROWS_PER_INSERT):
            group = responses[start : start + _ROWS_PER_INSERT]
            values = [*chain.from_iterable(map(astuple, group))]
            if self._db.execute(_insertion(len(group)), values).rowcount < len(group):
                sql = f"SELECT id, {RESPONSE_COLUMNS} FROM responses WHERE key = ? AND id <= ?"
                for response in group:
                    for number, *row in self._db.execute(sql, (response.key, last)):
                        known[response.key] = number, Response(*row)
        outdated = self.outdated
        for response in responses:
            if response.time < outdated.get(response.stream, LATEST) and response.key not in known:
                outdated[response.stream] = response.time
        return list(known.values())

    def _revise(self, number: int, old: Response, new: Response) -> None:
        if new == old:
            return
        if number <= self._watermark:
            # The first such row holds what the counters have, so later ones are ignored.
            sql = "INSERT OR IGNORE INTO uncredited VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            self._db.execute(sql, (number, old.time, old.tariff, *old.counts))
        sql = f"UPDATE responses SET ({RESPONSE_COLUMNS}) = ({_slots(Response)}) WHERE id = ?"
        self._db.execute(sql, (*astuple(new), number))
        self.outdate(old.stream, old.time)
        self.outdate(new.stream, new.time)

    def _other_facts(self, batch: Batch) -> None:
        if batch.scored_commits:
            self.ledger.remember(
                "scored_commits_version", self.ledger.recall("scored_commits_version", 0) + 1
            )
        self._db.executemany(
            "INSERT OR IGNORE INTO underived VALUES (?)",
            [(batch.streams[rollup.stream].session,) for rollup in batch.rollups],
        )
        for call in batch.commit_calls:
            self.reclose_from = min(self.reclose_from, call.started - SECOND)
        for table, rules in _CONFLICTS.items():
            if facts := getattr(batch, table):
                rows = [astuple(fact) for fact in facts]
                if table == "rollups":
                    rows = [(*row[:5], msgspec.json.encode(row[5]).decode(), *row[6:]) for row in rows]
                for rule in rules:
                    sql = (
                        f"INSERT INTO {table} VALUES ({_slots(type(facts[0]))}) ON CONFLICT DO UPDATE {rule}"
                    )
                    self._db.executemany(sql, rows)

    def _files(self, reports: list[FileReport]) -> None:
        self._db.executemany(
            "INSERT INTO files VALUES (?1, ?2, ?3, iif(?10, 0, ?5), ?6, ?7, ?8, ?9, 0, ?4) "
            "ON CONFLICT DO UPDATE SET (agent, source, offset, size, fingerprint, state) "
            "= (?2, ?3, ?6, ?7, ?8, ?9), "
            "stamp = excluded.stamp, gone = 0, rewritten = rewritten OR ?4",
            # A file with more to read gets a stamp of 0, so that a sweep would come back for the rest.
            [(one.path, one.agent, one.source, one.restarted, *astuple(one.cursor)) for one in reports],
        )
        self._db.executemany(
            "INSERT OR IGNORE INTO file_sessions VALUES (?, ?)",
            [(session, one.path) for one in reports for session in one.sessions],
        )
        self._db.executemany(
            "DELETE FROM problems WHERE path = ? AND (kind = ? OR ?)",
            [(one.path, UNREADABLE, one.from_start) for one in reports],
        )
        self._db.executemany(
            "INSERT INTO problems VALUES (?1, ?3, ?2, ?4, ?5) ON CONFLICT DO UPDATE SET count = count + ?4",
            [
                (one.path, one.agent, *astuple(problem))
                for one in reports
                for problem in one.problems.values()
            ],
        )
