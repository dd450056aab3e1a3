"""The figures that the alerts compare with their thresholds."""

from textwrap import indent

from dashboards.source.promql import LIVE, burn_rate, recent

# A subquery with a step of a day is evaluated at midnight UTC, so this finds the start of the month.
_MONTH_TO_DATE = """sum(last_over_time(agent_cost_agent_usd_total[31d]) - (
  last_over_time((last_over_time(agent_cost_agent_usd_total[31d]) and on () day_of_month() == 1)[31d:1d])
  or min_over_time(agent_cost_agent_usd_total[31d])
))"""

_RECORDS = {
    "instance:agent_cost_live_usd:per_hour15m": burn_rate("job, instance"),
    "session:agent_cost_live_usd:gain1h": (
        recent(60).total("session_usd_total", LIVE, by="job, instance, project, session") + " > 0"
    ),
    "all:agent_cost_live_usd:gain1d": recent(24 * 60).total("agent_usd_total", LIVE),
    "all:agent_cost_usd:month_to_date": _MONTH_TO_DATE,
}


def text() -> str:
    rules = "".join(
        f"- record: {name}\n  expr: |\n{indent(query, '    ')}\n" for name, query in _RECORDS.items()
    )
    return (
        "# Written by `python -m dashboards.source`.\n"
        f"groups:\n  - name: agent-cost-records\n    rules:\n{indent(rules, '      ')}"
    )
