"""Sums of responses that every query would treat alike, so that reports need not visit each response.

A row of `totals` covers a stream's responses in one quarter of an hour that share a tariff, a closing commit
and a side of every long-context threshold. `stream_totals` sums those rows again, over time and commits.
"""

import json
from collections.abc import Iterable, Mapping

from agent_cost.facts import BUCKETS
from agent_cost.ledger import Ledger
from agent_cost.times import DAY, SLOT

# An interval that stays open for longer than this is unattributed.
OPEN_LIMIT = 7 * DAY

BY_STREAM = "FROM streams s CROSS JOIN responses r ON r.stream = s.id"
# For a condition on ids, which SQLite would otherwise answer by scanning an index that it can group by.
BY_ID = "FROM responses r NOT INDEXED CROSS JOIN streams s ON s.id = r.stream"
SCOPE = "iif(s.worktree = '', '', s.project)"
PROMPT = "(r.input + r.cache_read + r.cache_write_5m + r.cache_write_1h)"
# When response `r` of stream `s` was closed, or 0.
_CLOSED = f"""coalesce((
    SELECT c.time FROM closings c
    WHERE c.session = s.session AND c.scope = {SCOPE} AND c.time BETWEEN r.time AND r.time + {OPEN_LIMIT}
    ORDER BY c.time LIMIT 1), 0)"""


def summed(ledger: Ledger, responses: str, apart: str = "NULL") -> str:
    """A query with the columns of `totals`, over a FROM clause that has responses `r` and streams `s`.

    Responses that differ in the expression `apart` get rows of their own.
    """
    band = " + ".join([f"({PROMPT} > {threshold})" for threshold in _thresholds(ledger)] or ["0 + 0"])
    closed = _CLOSED if ledger.value("SELECT 1 FROM closings") else "0 + 0"
    return f"""
        SELECT r.stream, r.time / {SLOT} * {SLOT} AS slot, r.tariff, {band} AS band, {closed} AS closed,
            min(r.time) AS first, max(r.time) AS last, max({PROMPT}) AS prompt, count(*) AS calls,
            {", ".join(f"sum(r.{bucket}) AS {bucket}" for bucket in BUCKETS)}
        {responses} AND ({" OR ".join(f"r.{bucket}" for bucket in BUCKETS)})
        GROUP BY 1, 2, 3, 4, 5, {apart}"""


def refresh(ledger: Ledger, outdated: Mapping[int, int]) -> None:
    """Sums each stream's responses again, from the given time on."""
    starts = sorted((stream, time // SLOT * SLOT) for stream, time in outdated.items())
    ledger.db.executemany("DELETE FROM totals WHERE stream = ? AND slot >= ?", starts)
    responses = f"{BY_STREAM} WHERE s.id = ? AND r.time >= ?"
    ledger.db.executemany(f"INSERT INTO totals {summed(ledger, responses)}", starts)
    streams = [start[:1] for start in starts]
    ledger.db.executemany("DELETE FROM stream_totals WHERE stream = ?", streams)
    ledger.db.executemany(
        f"""INSERT INTO stream_totals
        SELECT stream, tariff, band, min(first), max(last), max(prompt), sum(calls),
            {", ".join(f"sum({bucket})" for bucket in BUCKETS)}
        FROM totals WHERE stream = ? GROUP BY tariff, band""",
        streams,
    )


def respect(ledger: Ledger, thresholds: Iterable[int]) -> None:
    """Makes sure that no row straddles any of these prompt sizes."""
    if not set(thresholds) <= set(_thresholds(ledger)):
        with ledger.writing():
            ledger.remember("thresholds", json.dumps(sorted({*thresholds, *_thresholds(ledger)})))
            refresh(ledger, dict.fromkeys(ledger.column("SELECT id FROM streams"), 0))


def _thresholds(ledger: Ledger) -> list[int]:
    return [int(threshold) for threshold in json.loads(ledger.recall("thresholds", "[]"))]
