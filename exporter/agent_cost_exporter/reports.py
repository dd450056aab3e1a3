"""Reports as the command line, the API and the page all ask for them and give them."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Any

from agent_cost import dates
from agent_cost.accounts import Accounts
from agent_cost.amounts import Amount
from agent_cost.attribution.projects import known_project
from agent_cost.errors import UserError
from agent_cost.facts import BUCKETS
from agent_cost.money import display, exact
from agent_cost.query import PERIODS, Query, Report
from agent_cost.times import LATEST, iso
from agent_cost_exporter.output import csv_text
from agent_cost_exporter.parameters import FILTERS

BASIS = "Totals are at API list price and are a lower bound."


def read_query(accounts: Accounts, parameters: Mapping[str, Sequence[str]], default_zone: str = "") -> Query:
    """The query that flags or URL parameters ask for. Each parameter has any number of values."""
    given = {
        name: [value for value in values if value or name == "branch"] for name, values in parameters.items()
    }
    if unknown := given.keys() - {"by", "since", "until", "timezone", *FILTERS}:
        raise UserError(f"Unknown parameter {min(unknown)!r}")
    since, until, zone_name = ((given.get(name) or [""])[-1] for name in ("since", "until", "timezone"))
    zone, now = dates.zone(zone_name or default_zone), accounts.clock()
    start = dates.span(since, zone, now)[0] if since else 0
    end = dates.span(until, zone, now)[1] if until else LATEST
    if start > end:
        raise UserError(f"since ({since}) is later than until ({until})")
    names = (name.strip().lower() for value in given.get("by", ()) for name in value.split(","))
    where = {
        dimension: [_filter_value(accounts, dimension, value, zone) for value in given[name]]
        for name, dimension in FILTERS.items()
        if given.get(name)
    }
    return Query(tuple(dict.fromkeys(filter(None, names))), start, end, where, zone)


def _filter_value(accounts: Accounts, dimension: str, value: str, zone: tzinfo | None) -> str:
    if dimension in PERIODS:
        return PERIODS[dimension](dates.local(dates.span(value, zone, accounts.clock())[0], zone).date())
    if dimension == "project":
        return known_project(accounts.ledger, value)
    if dimension == "session":
        return accounts.known_session(value)
    if dimension == "bucket" and value.lower() not in BUCKETS:
        raise UserError(f"Unknown bucket {value!r}; choose from {', '.join(BUCKETS)}")
    return value.lower() if dimension in ("agent", "bucket", "role", "kind") else value


def figures(amount: Amount, split: bool = True) -> dict[str, Any]:
    """An amount as JSON. `split` adds what only makes sense for more than one bucket."""
    row = {
        "tokens": amount.tokens,
        "usd": exact(amount.usd),
        "unpriced_tokens": amount.unpriced_tokens,
        "secondary_usd": exact(sum(amount.secondary)),
        "searches": amount.counts[-1],
        "unpriced_searches": amount.unpriced[-1],
    }
    if split:
        row["responses"] = amount.responses
        row["first"], row["last"] = (iso(amount.first), iso(amount.last)) if amount.last else (None, None)
        row.update(zip(_TOKEN_COLUMNS, amount.counts, strict=False))
        row.update(zip(_USD_COLUMNS, map(exact, amount.money), strict=True))
    return row


_TOKEN_COLUMNS = [f"{bucket}_tokens" for bucket in BUCKETS[:-1]]
_USD_COLUMNS = [f"{bucket}_usd" for bucket in BUCKETS]


def rows(report: Report) -> list[dict[str, Any]]:
    by = report.query.by
    return [
        dict(zip(by, key, strict=True), **figures(amount, "bucket" not in by))
        for key, amount in report.rows.items()
    ]


def document(accounts: Accounts, report: Report) -> dict[str, Any]:
    query = report.query
    return {
        "rows": rows(report),
        "total": figures(report.total),
        **({"task_share": report.task_share()} if "task" in query.by else {}),
        "by": query.by,
        "since": iso(query.since) if query.since else None,
        "until": iso(query.until) if query.until < LATEST else None,
        "prices": accounts.prices.identity,
        "basis": BASIS,
        "notes": notes(accounts, report),
    }


def as_csv(report: Report) -> str:
    by = report.query.by
    return csv_text([*by, *figures(Amount(), "bucket" not in by)], rows(report), by)


def notes(accounts: Accounts, report: Report) -> list[str]:
    """What a reader of the total must also know."""
    total, found = report.total, []
    if any(total.unpriced):
        models = sorted({model for model, _ in report.unpriced()})
        named = ", ".join(models[:3]) + (f" and {len(models) - 3:,} more" if models[3:] else "")
        searches = f" and {total.unpriced[-1]:,} searches" if total.unpriced[-1] else ""
        found.append(
            f"Unpriced: {total.unpriced_tokens:,} tokens{searches} of {named}. "
            "`agent-cost doctor` prints an overlay to fill in."
        )
    if secondary := sum(total.secondary):
        found.append(f"{display(secondary)} rests on secondary rates, which no vendor's own page confirms.")
    if stale := [sheet for sheet in accounts.prices.sheets if sheet.stale(accounts.clock())]:
        found.append(
            f"Stale prices: {', '.join(f'{sheet.name} (checked {sheet.checked})' for sheet in stale)}."
        )
    return found
