"""Sums tokens in SQL, from the coarsest stored rows that no edge of the question runs through."""

import json
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial

from msgspec import Struct

from agent_cost.accounts import Accounts
from agent_cost.facts import BUCKETS, Counts
from agent_cost.ledger import Ledger, totals
from agent_cost.times import LATEST, SLOT

MAIN = "main"

_OF_STREAM = {
    "agent": "s.agent",
    "source": "s.source",
    "project": "s.project",
    "branch": "s.branch",
    "session": "s.session",
    "subagent": f"iif(s.subagent = '', '{MAIN}', s.subagent)",
    "role": f"iif(s.subagent = '', '{MAIN}', 'subagent')",
}
_TASK = f"""coalesce(
    (SELECT closed_task(s.session, c.sha, c.subject, c.branch) FROM closings c
     WHERE c.session = s.session AND c.scope = {totals.SCOPE} AND c.time = t.closed AND c.time <= :as_of),
    open_task(s.session, s.worktree != '' AND t.first >= :open_since))"""
# The dimensions that SQL can group and filter by.
COLUMNS = _OF_STREAM | {"task": _TASK}

# The first and last time, the number of responses, their counts, and the value of each column asked for.
Sum = tuple[int, int, int, Counts, tuple[str, ...]]


class Cut(Struct):
    since: int
    until: int
    as_of: int | None
    edges: list[int]  # No sum spans one of these, which all fall between slots.


def sums(
    accounts: Accounts, cut: Cut, columns: Sequence[str], where: Mapping[str, Sequence[str]]
) -> dict[tuple[int, int, int], tuple[int, list[Sum]]]:
    """For each tariff, span between edges and band of prompt sizes: one of those sizes, and the sums."""
    ledger = accounts.ledger
    ledger.db.create_function("span", 1, partial(bisect_right, cut.edges))
    ledger.db.create_function("closed_task", 4, lru_cache(256)(accounts.tasks.of_closed))
    ledger.db.create_function("open_task", 2, accounts.tasks.of_open)
    open_since = (accounts.clock() if cut.as_of is None else cut.as_of) - totals.OPEN_LIMIT
    parameters = {name: json.dumps(list(values)) for name, values in where.items()} | {
        "since": cut.since,
        "until": cut.until,
        "as_of": LATEST if cut.as_of is None else cut.as_of,
        "open_since": open_since,
    }
    filters = {
        name: f"{COLUMNS[name]} IN (SELECT value FROM json_each(:{name}))"
        for name in COLUMNS
        if name in where
    }
    by_task = "task" in columns or "task" in where
    task_filter = filters.pop("task", "1")
    found: dict[tuple[int, int, int], tuple[int, list[Sum]]] = {}
    for rows in _sources(
        ledger, cut, " AND ".join(["1", *filters.values()]), open_since if by_task else None
    ):
        for row in ledger.db.execute(
            f"""SELECT t.tariff, span(t.first) AS span, t.band, max(t.prompt),
                min(t.first), max(t.last), sum(t.calls),
                {", ".join(f"sum(t.{bucket})" for bucket in BUCKETS)}
                {"".join(f", {COLUMNS[name]} AS by_{name}" for name in columns)}
            FROM {rows} AND {task_filter}
            GROUP BY {"".join(f"by_{name}, " for name in columns)} 1, 2, 3""",
            parameters,
        ):
            found.setdefault(row[:3], (row[3], []))[1].append((row[4], row[5], row[6], row[7:13], row[13:]))
    return found


def _sources(ledger: Ledger, cut: Cut, streams: str, open_since: int | None) -> Iterator[str]:
    """FROM clauses of rows `t` and their streams `s`. Together they hold each response once."""
    split = sorted({time // SLOT * SLOT for time in (cut.since, cut.until, open_since or 0) if time % SLOT})
    slots = f"t.slot >= :since AND t.slot < :until AND t.slot NOT IN ({', '.join(map(str, split))})"
    if open_since is None:
        inside = f"{{0}}.first >= :since + {SLOT} AND {{0}}.last < :until - {SLOT}"
        whole = f"({inside} AND span({{0}}.first) = span({{0}}.last))"
        coarse = "streams s CROSS JOIN stream_totals {0} ON {0}.stream = s.id"
        yield f"{coarse.format('t')} WHERE {streams} AND {whole.format('t')}"
        yield (
            f"{coarse.format('o')} CROSS JOIN totals t ON t.stream = o.stream "
            f"WHERE {streams} AND o.last >= :since AND o.first < :until AND NOT {whole.format('o')} "
            f"AND t.tariff = o.tariff AND t.band = o.band AND {slots}"
        )
    else:
        yield f"streams s CROSS JOIN totals t ON t.stream = s.id WHERE {streams} AND {slots}"
    for slot in split:
        responses = (
            f"{totals.BY_STREAM} WHERE {streams} AND s.id IN (SELECT stream FROM totals WHERE slot = {slot}) "
            f"AND r.time >= {max(slot, cut.since)} AND r.time < {min(slot + SLOT, cut.until)}"
        )
        singles = totals.summed(ledger, responses, "r.time")
        yield f"({singles}) t CROSS JOIN streams s ON s.id = t.stream WHERE 1"
