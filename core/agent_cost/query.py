"""The one query layer: every report, page and reconciliation is a `Query`."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta, tzinfo
from functools import cache, partial

from msgspec import Struct, field

from agent_cost import dates
from agent_cost.accounts import Accounts
from agent_cost.amounts import Amount, priced
from agent_cost.attribution.tasks import RESERVED
from agent_cost.errors import UserError
from agent_cost.facts import BUCKETS, Stream, Tariff
from agent_cost.ledger import totals
from agent_cost.pricing import Quote
from agent_cost.times import LATEST, SLOT

MAIN = "main"

_STREAM_COLUMNS = {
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
PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: (day - timedelta(days=day.weekday())).isoformat(),
    "month": lambda day: day.isoformat()[:7],
}
DIMENSIONS = (*_STREAM_COLUMNS, "task", "model", "kind", "bucket", *PERIODS)

Key = tuple[str, ...]


class Query(Struct, frozen=True):
    by: tuple[str, ...] = ()
    since: int = 0
    until: int = LATEST  # Exclusive.
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Any of the values, of every dimension.
    zone: tzinfo | None = None
    as_of: int | None = None  # Commits after this instant have not happened yet.

    def __post_init__(self) -> None:
        for name in (*self.by, *self.where):
            if name not in DIMENSIONS:
                raise UserError(f"Cannot group or filter by {name!r}; choose from {', '.join(DIMENSIONS)}")


class Report(Struct):
    query: Query
    rows: dict[Key, Amount]  # Periods in order, and everything else costliest first.
    total: Amount
    quotes: dict[tuple[Tariff, Quote], Amount]  # The total again, by the rates used.

    def part(self, dimension: str, *values: str) -> Amount:
        index = self.query.by.index(dimension)
        return sum((amount for key, amount in self.rows.items() if key[index] in values), Amount())

    def task_share(self) -> float | None:
        """The share of spend that has a task, in a report that is grouped by task."""
        return 1 - self.part("task", *RESERVED).usd / self.total.usd if self.total.usd else None


class PricedResponse(Struct, gc=False):
    key: str
    time: int
    stream: Stream
    tariff: Tariff
    quote: Quote
    amount: Amount


def report(accounts: Accounts, query: Query) -> Report:
    rows: dict[Key, Amount] = {}
    quotes: dict[tuple[Tariff, Quote], Amount] = {}
    with accounts.ledger.reading():
        for rated, groups in _groups(accounts, query).items():
            for key, amount in groups:
                rows[key] = rows[key] + amount if key in rows else amount
            quotes[rated] = sum((amount for _, amount in groups), Amount())
    if query.by == ("task",) and "task" not in query.where:
        rows = {(name,): Amount() for name in RESERVED} | rows
    if "bucket" in query.by:
        rows = dict(_by_bucket(rows, query.by.index("bucket")))
    return Report(query, _in_order(rows, query.by), sum(quotes.values(), Amount()), quotes)


def responses(accounts: Accounts, session: str) -> list[PricedResponse]:
    """Each response of one session and its subagents, in order of time."""
    rows = accounts.ledger.db.execute(
        f"""SELECT r.key, r.time, r.tariff, {totals.PROMPT}, {", ".join(f"r.{name}" for name in BUCKETS)},
            {", ".join(f"s.{name}" for name in Stream.__struct_fields__)}
        FROM streams s CROSS JOIN responses r ON r.stream = s.id WHERE s.session = ?
        ORDER BY r.time, r.key""",
        (session,),
    )
    found = []
    for key, time, number, prompt, *rest in rows:
        counts, tariff = rest[: len(BUCKETS)], accounts.tariff(number)
        if any(counts):
            quote = accounts.quote(tariff, time, prompt)
            amount = priced(quote, counts, 1, time, time)
            found.append(PricedResponse(key, time, Stream(*rest[len(BUCKETS) :]), tariff, quote, amount))
    return found


def _groups(accounts: Accounts, query: Query) -> dict[tuple[Tariff, Quote], list[tuple[Key, Amount]]]:
    """Sums in SQL whatever has one key and one rate, and prices each sum."""
    columns = [name for name in query.by if name in _STREAM_COLUMNS or name == "task"]
    periods = [name for name in PERIODS if name in query.by or name in query.where]
    edges = sorted({*accounts.prices.changes, *(_midnights(accounts, query) if periods else ())})
    allowed = {
        name: set(values) for name, values in query.where.items() if name in ("model", "kind", *PERIODS)
    }
    if "model" in allowed:
        allowed["model"] = set(map(accounts.prices.canonical, allowed["model"]))
    buckets = query.where.get("bucket")
    groups: dict[tuple[Tariff, Quote], list[tuple[Key, Amount]]] = {}
    for number, first, last, prompt, calls, *rest in _sums(accounts, query, columns, edges):
        tariff = accounts.tariff(number)
        quote = accounts.quote(tariff, first, prompt)
        values = dict(zip(columns, rest[len(BUCKETS) :], strict=True), model=quote.model, kind=tariff.kind)
        for name in periods:
            values[name] = PERIODS[name](dates.local(first, query.zone).date())
        if all(values[name] in wanted for name, wanted in allowed.items()):
            amount = priced(quote, rest[: len(BUCKETS)], calls, first, last)
            amount = amount.only(buckets) if buckets else amount
            if any(amount.counts):
                key = tuple([values.get(name, "") for name in query.by])
                groups.setdefault((tariff, quote), []).append((key, amount))
    return groups


def _sums(accounts: Accounts, query: Query, columns: list[str], edges: list[int]) -> Iterator[tuple]:  # type: ignore[type-arg]
    """Reads whole rows of `totals`, and single responses only in the slots that an edge runs through."""
    ledger = accounts.ledger
    ledger.db.create_function("span", 1, partial(bisect_right, edges))
    ledger.db.create_function("closed_task", 4, accounts.tasks.of_closed)
    ledger.db.create_function("open_task", 2, cache(accounts.tasks.of_open))
    open_since = (accounts.clock() if query.as_of is None else query.as_of) - totals.OPEN_LIMIT
    parameters: dict[str, object] = {
        "since": query.since,
        "until": query.until,
        "as_of": LATEST if query.as_of is None else query.as_of,
        "open_since": open_since,
    }
    expressions = _STREAM_COLUMNS | {"task": _TASK}
    filters = {name: f"{expressions[name]} IN (SELECT value FROM json_each(:{name}))" for name in expressions}
    parameters |= {name: json.dumps(list(values)) for name, values in query.where.items()}
    streams = " AND ".join(["1", *(filters[name] for name in query.where if name in _STREAM_COLUMNS)])
    in_play = "task" in columns or "task" in query.where
    cuts = [time for time in (query.since, query.until, open_since * in_play) if time % SLOT]
    cut_slots = sorted({time // SLOT * SLOT for time in cuts})
    sources = [("totals", f"{streams} AND t.slot NOT IN ({', '.join(map(str, cut_slots))})")]
    for slot in cut_slots:
        inside = (
            f"FROM streams s CROSS JOIN responses r ON r.stream = s.id WHERE {streams} "
            f"AND s.id IN (SELECT stream FROM totals WHERE slot = {slot}) "
            f"AND r.time >= {max(slot, query.since)} AND r.time < {min(slot + SLOT, query.until)}"
        )
        sources.append((f"({totals.summed(ledger, inside, 'r.time')})", "1"))
    keys = "".join(f", {expressions[name]} AS by_{name}" for name in columns)
    for source, condition in sources:
        tables = (
            "streams s CROSS JOIN totals t ON t.stream = s.id"
            if source == "totals"
            else f"{source} t CROSS JOIN streams s ON t.stream = s.id"
        )
        yield from ledger.db.execute(
            f"""SELECT t.tariff, min(t.first), max(t.last), max(t.prompt), sum(t.calls),
                {", ".join(f"sum(t.{bucket})" for bucket in BUCKETS)}{keys}
            FROM {tables}
            WHERE {condition} AND t.slot > :since - {SLOT} AND t.slot < :until
                AND {filters["task"] if "task" in query.where else 1}
            GROUP BY {"".join(f"by_{name}, " for name in columns)} span(t.slot), t.tariff, t.band""",
            parameters,
        )


def _midnights(accounts: Accounts, query: Query) -> list[int]:
    first, last = (accounts.ledger.value(f"SELECT {end}(slot) FROM totals") for end in ("min", "max"))
    first, last = max(first or LATEST, query.since), min((last or 0) + SLOT, query.until)
    if first > last:
        return []
    days = range(dates.local(first, query.zone).toordinal(), dates.local(last, query.zone).toordinal() + 1)
    return [dates.midnight(date.fromordinal(day), query.zone) for day in days]


def _by_bucket(rows: dict[Key, Amount], index: int) -> Iterator[tuple[Key, Amount]]:
    for key, amount in rows.items():
        for bucket, count in zip(BUCKETS, amount.counts, strict=True):
            if count:
                yield (*key[:index], bucket, *key[index + 1 :]), amount.only([bucket])


def _in_order(rows: dict[Key, Amount], by: Key) -> dict[Key, Amount]:
    """Rows that share their first keys stay together."""
    keys = sorted(rows)
    for depth, name in reversed(list(enumerate(by, 1))):
        if name == "bucket":
            keys.sort(key=lambda key: BUCKETS.index(key[depth - 1]))
        elif name in PERIODS:
            keys.sort(key=lambda key: key[depth - 1])
        else:
            spend: Counter[Key] = Counter()
            for key, amount in rows.items():
                spend[key[:depth]] += amount.usd
            last: Sequence[str] = RESERVED if name == "task" else ()
            keys.sort(key=lambda key: (key[depth - 1] in last, -spend[key[:depth]], key[depth - 1]))
    return {key: rows[key] for key in keys}
