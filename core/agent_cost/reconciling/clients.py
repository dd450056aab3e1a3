"""The dollar totals that clients recorded themselves, beside ours for the same calls."""

from msgspec import Struct

from agent_cost.accounts import Accounts
from agent_cost.ledger import hidden
from agent_cost.money import Money, from_dollars
from agent_cost.query import responses
from agent_cost.reconciling.pins import Pin


class ClientTotal(Struct):
    session: str
    theirs: Money
    ours: Money


def totals(accounts: Accounts, pin: Pin) -> list[ClientTotal]:
    """One for each session with a roll-up inside the pin. What a fork inherited stays with its parent."""
    ledger = accounts.ledger
    sql = f"""SELECT DISTINCT s.session FROM rollups r CROSS JOIN streams s ON s.id = r.stream
        WHERE {pin.streams}"""
    found = []
    for (session,) in ledger.db.execute(f"{sql} AND r.time <= :pin ORDER BY 1", pin.parameters).fetchall():
        spans = [span for span in hidden.spans(ledger, session) if span.rollup.time <= pin.time]
        if spans:
            spent = responses(accounts, session)
            theirs = sum(
                _money(span.rollup.usd) - _money(span.base.usd if span.base else "0") for span in spans
            )
            ours = sum(
                one.amount.usd for one in spent if any(span.covers(one.key, one.time) for span in spans)
            )
            found.append(ClientTotal(session, theirs, ours))
    return found


def _money(text: str) -> Money:
    """The client adds floats, so its last digits are noise."""
    return from_dollars(f"{float(text):.10f}")
