"""The one query layer: every report, page and reconciliation is a `Query`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta, tzinfo

from msgspec import Struct, field

from agent_cost import dates
from agent_cost.accounts import Accounts
from agent_cost.amounts import Amount, priced, total
from agent_cost.attribution.tasks import RESERVED
from agent_cost.errors import UserError
from agent_cost.facts import BUCKETS, Stream, Tariff
from agent_cost.ledger import totals
from agent_cost.pricing import Quote
from agent_cost.sums import COLUMNS, Cut, Sum, sums
from agent_cost.times import LATEST, SLOT

PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: (day - timedelta(days=day.weekday())).isoformat(),
    "month": lambda day: day.isoformat()[:7],
}
DIMENSIONS = (*COLUMNS, "model", "kind", "bucket", *PERIODS)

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
        return total([amount for key, amount in self.rows.items() if key[index] in values])

    def unpriced(self) -> dict[tuple[str, str], Amount]:
        """What has no rate, by model and reason."""
        causes: dict[tuple[str, str], Amount] = {}
        for (_, quote), amount in self.quotes.items():
            if any(amount.unpriced):
                causes[quote.model, quote.reason] = causes.get((quote.model, quote.reason), Amount()) + amount
        return dict(sorted(causes.items()))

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
    columns = [name for name in query.by if name in COLUMNS]
    buckets = query.where.get("bucket")
    for tariff, quote, values, found in _rated(accounts, query, columns):
        names = [*columns, *values]
        places, common = [names.index(name) for name in query.by], tuple(values.values())
        amounts = []
        for first, last, calls, counts, own in found:
            amount = priced(quote, counts, calls, first, last)
            if not buckets or any((amount := amount.only(buckets)).counts):
                key = tuple(map((own + common).__getitem__, places))
                rows[key] = rows[key] + amount if key in rows else amount
                amounts.append(amount)
        if amounts:
            quotes[tariff, quote] = total([quotes.get((tariff, quote), Amount()), *amounts])
    if query.by == ("task",) and "task" not in query.where:
        rows = {(name,): Amount() for name in RESERVED} | rows
    if "bucket" in query.by:
        rows = dict(_by_bucket(rows, query.by.index("bucket")))
    return Report(query, _in_order(rows, query.by), total(quotes.values()), quotes)


def responses(accounts: Accounts, session: str) -> list[PricedResponse]:
    """Each response of one session and its subagents, in order of time."""
    rows = accounts.ledger.db.execute(
        f"""SELECT r.key, r.time, r.tariff, {totals.PROMPT}, {", ".join(f"r.{name}" for name in BUCKETS)},
            {", ".join(f"s.{name}" for name in Stream.__struct_fields__)}
        {totals.BY_STREAM} WHERE s.session = ?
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


def _rated(
    accounts: Accounts, query: Query, columns: list[str]
) -> Iterator[tuple[Tariff, Quote, dict[str, str], list[Sum]]]:
    """The sums that share a rate and a day, with the values of the dimensions that follow from those."""
    periods = [name for name in PERIODS if name in query.by or name in query.where]
    allowed = {name: set(query.where[name]) for name in ("model", "kind", *PERIODS) if name in query.where}
    if "model" in allowed:
        allowed["model"] = set(map(accounts.prices.canonical, allowed["model"]))
    with accounts.ledger.reading():
        edges = sorted({*accounts.prices.changes, *(_midnights(accounts, query) if periods else ())})
        cut = Cut(query.since, query.until, query.as_of, edges)
        for (number, *_), (prompt, found) in sums(accounts, cut, columns, query.where).items():
            tariff, time = accounts.tariff(number), found[0][0]
            quote = accounts.quote(tariff, time, prompt)
            values = {"model": quote.model, "kind": tariff.kind, "bucket": ""}
            values |= {name: PERIODS[name](dates.local(time, query.zone).date()) for name in periods}
            if all(values[name] in wanted for name, wanted in allowed.items()):
                yield tariff, quote, values, found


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
    ranks = [_ranks(rows, name, depth) for depth, name in enumerate(by)]
    return {key: rows[key] for *_, key in sorted(zip(*ranks, rows, strict=True))}


def _ranks(rows: dict[Key, Amount], name: str, depth: int) -> list[object]:
    if name in PERIODS:
        return [key[depth] for key in rows]
    if name == "bucket":
        return [BUCKETS.index(key[depth]) for key in rows]
    spend: dict[Key, int] = defaultdict(int)
    for key, amount in rows.items():
        spend[key[: depth + 1]] += amount.usd
    last = RESERVED if name == "task" else ()
    return [(key[depth] in last, -spend[key[: depth + 1]], key[depth]) for key in rows]
