"""The ledger, with the prices and task rules under which it is read."""

from collections.abc import Iterable, Iterator, Sequence

from agent_cost.amounts import Amount, priced
from agent_cost.attribution.tasks import TaskRules
from agent_cost.errors import UserError
from agent_cost.facts import HIDDEN, Tariff
from agent_cost.ledger import Ledger, totals
from agent_cost.pricing import PriceBook, Quote
from agent_cost.readonly.files import printable
from agent_cost.times import Clock, now


class Accounts:
    def __init__(self, ledger: Ledger, prices: PriceBook, tasks: TaskRules, clock: Clock = now) -> None:
        self.ledger, self.prices, self.tasks, self.clock = ledger, prices, tasks, clock
        self._tariffs: dict[int, Tariff] = {}
        totals.respect(ledger, prices.thresholds)

    def tariff(self, number: int) -> Tariff:
        if number not in self._tariffs:
            row = self.ledger.db.execute("SELECT * FROM tariffs WHERE id = ?", (number,)).fetchone()
            self._tariffs[number] = Tariff(*row[1:])
        return self._tariffs[number]

    def quote(self, tariff: Tariff, time: int, prompt_tokens: int) -> Quote:
        """Hidden calls come as one sum, which says nothing of the size of any one prompt."""
        return self.prices.quote(tariff, time, 0 if tariff.kind == HIDDEN else prompt_tokens)

    def price(self, tariff: int, time: int, counts: Sequence[int]) -> tuple[str, Amount]:
        """The model and amount of a single response."""
        fresh, _, read, short, long, _ = counts
        quote = self.quote(self.tariff(tariff), time, fresh + read + short + long)
        return quote.model, priced(quote, counts, int(any(counts)), time, time)

    def price_sums(self, sums: Iterable[Sequence[int]]) -> Iterator[tuple[int, str, Amount]]:
        """The stream, model and amount of each row that a `totals.summed` query gives."""
        for stream, _, tariff, _, _, first, last, prompt, calls, *counts in sums:
            quote = self.quote(self.tariff(tariff), first, prompt)
            yield stream, quote.model, priced(quote, counts, calls, first, last)

    def known_session(self, prefix: str) -> str:
        """The one session whose id is, or starts with, `prefix`."""
        prefix = printable(prefix)
        sql = "SELECT DISTINCT session FROM streams WHERE session BETWEEN ?1 AND ?1 || char(1114111) LIMIT 6"
        found: list[str] = self.ledger.column(sql, prefix) or self.ledger.column(sql, prefix.lower())
        if len(found) == 1 or prefix in found:
            return min(found)
        if not found:
            raise UnknownSessionError(
                f"No session starts with {prefix!r}; `agent-cost report --by session` lists them"
            )
        raise UserError(f"Several sessions start with {prefix!r}, among them {', '.join(found[:5])}")


class UnknownSessionError(UserError):
    pass
