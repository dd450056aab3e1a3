"""Tokens with what they cost. Every dollar in the product is worked out here."""

from collections.abc import Collection, Sequence
from operator import add, neg

from msgspec import Struct

from agent_cost.facts import BUCKETS, Counts
from agent_cost.money import Money
from agent_cost.pricing import Quote
from agent_cost.times import LATEST

_ZEROS = (0,) * len(BUCKETS)


class Amount(Struct, frozen=True, gc=False):
    """The tuples have an entry for each of BUCKETS."""

    counts: Counts = _ZEROS
    money: tuple[Money, ...] = _ZEROS
    unpriced: Counts = _ZEROS
    secondary: tuple[Money, ...] = _ZEROS  # The part of `money` that rests on secondary rates.
    responses: int = 0
    first: int = LATEST
    last: int = 0

    @property
    def usd(self) -> Money:
        return sum(self.money)

    @property
    def tokens(self) -> int:
        return sum(self.counts[:-1])

    @property
    def unpriced_tokens(self) -> int:
        return sum(self.unpriced[:-1])

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            _plus(self.counts, other.counts),
            _plus(self.money, other.money),
            _plus(self.unpriced, other.unpriced),
            _plus(self.secondary, other.secondary),
            self.responses + other.responses,
            min(self.first, other.first),
            max(self.last, other.last),
        )

    def __neg__(self) -> "Amount":
        counts, money, unpriced, secondary = (
            tuple(map(neg, part)) for part in (self.counts, self.money, self.unpriced, self.secondary)
        )
        return Amount(counts, money, unpriced, secondary, -self.responses)

    def only(self, buckets: Collection[str]) -> "Amount":
        kept = [bucket in buckets for bucket in BUCKETS]
        counts, money, unpriced, secondary = (
            tuple([number * keep for number, keep in zip(part, kept, strict=True)])
            for part in (self.counts, self.money, self.unpriced, self.secondary)
        )
        return Amount(counts, money, unpriced, secondary, self.responses, self.first, self.last)


def priced(
    quote: Quote, counts: Sequence[int], responses: int = 0, first: int = LATEST, last: int = 0
) -> Amount:
    money = tuple([count * (rate or 0) for count, rate in zip(counts, quote.rates, strict=True)])
    unpriced = [count if rate is None else 0 for count, rate in zip(counts, quote.rates, strict=True)]
    secondary = [amount if flag else 0 for amount, flag in zip(money, quote.secondary, strict=True)]
    return Amount(tuple(counts), money, _shared(unpriced), _shared(secondary), responses, first, last)


def _shared(numbers: list[int]) -> tuple[int, ...]:
    return tuple(numbers) if any(numbers) else _ZEROS


def _plus(one: tuple[int, ...], other: tuple[int, ...]) -> tuple[int, ...]:
    return one if other is _ZEROS else tuple(map(add, one, other))
