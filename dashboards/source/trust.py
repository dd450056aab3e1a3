"""Trust: every reason to doubt the totals."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.source.panels import (
    ANY_IS_DOUBT,
    ANY_IS_FAULT,
    COUNT,
    DAYS,
    FILLING,
    SECONDS,
    SHARE,
    Figure,
    board,
    listing,
    ranking,
    stats,
)
from dashboards.source.promql import EXPORTERS, RANGE, latest, series


def build() -> Dashboard:
    return board("trust", "Trust", [*_prices(), *_readers(), *_series()])


def _prices() -> list[object]:
    age = f"max by (sheet) {latest('price_sheet_age_seconds')} / 86400"
    return [
        "Prices",
        listing(
            "Unpriced tokens",
            "Tokens with no rate add $0. `agent-cost doctor` prints an overlay to fill in.",
            ["model", "bucket"],
            Figure("Tokens", f"sum by (model, bucket) {latest('unpriced_tokens')} > 0", COUNT, ANY_IS_DOUBT),
        )
        .no_value("None")
        .span(8)
        .height(7),
        listing(
            "Dollars on secondary rates",
            "Lifetime spend that rests on rates which no vendor's own page confirms.",
            ["model"],
            Figure("Dollars", f"sum by (model) {latest('secondary_usd')} > 0"),
        )
        .no_value("None")
        .span(8)
        .height(7),
        listing(
            "Adjustments",
            "Counters keep dollars as first exported. Add these price corrections and downward revisions to "
            "the lifetime total to get the ledger's.",
            ["model"],
            Figure("Dollars", f"sum by (model) {latest('adjustment_usd')} != 0"),
        )
        .no_value("None")
        .span(8)
        .height(7),
        ranking(
            "Price sheet age",
            "Days since each sheet was checked against its sources. At 90 it is stale.",
            "sheet",
            age,
            DAYS._replace(most=90),
            [(90, "red")],
        )
        .span(16)
        .height(6),
        stats(
            "Failed price reloads",
            "Exporters whose changed sheet is invalid, and which still use the old one. Its log says why.",
            Figure("Exporters", f"sum{latest('price_reload_failed')}", COUNT, ANY_IS_FAULT),
        )
        .span(8)
        .height(6),
    ]


def _readers() -> list[object]:
    def each(family: str) -> str:
        return f"max by (instance, agent) {latest(family)}"

    return [
        "Readers",
        listing(
            "Reader health",
            "Scan lag is the time since the folders were last swept; it grows while a machine sleeps. The "
            "rest may each mean missing or doubtful spend, and `agent-cost doctor` names the files.",
            ["instance", "agent"],
            Figure("Scan lag", f"time() - {each('last_scan_timestamp_seconds')}", SECONDS),
            Figure("Rejected lines", each("rejected_lines"), COUNT, ANY_IS_DOUBT),
            Figure("Unreadable files", each("unreadable_files"), COUNT, ANY_IS_FAULT),
            Figure("Unknown formats", each("unknown_format_files"), COUNT, ANY_IS_FAULT),
            Figure("Dedup conflicts", each("dedup_conflicts"), COUNT, ANY_IS_DOUBT),
        ).span(24),
    ]


def _series() -> list[object]:
    used = f"max by (instance) ({latest('series')}\n/ {latest('series_budget')})"
    other = RANGE.total("session_usd_total", 'session="other"')
    scraped = f"present_over_time({series('counting_since_timestamp_seconds', EXPORTERS)}{RANGE.inside})"
    unknown = f"count({scraped}\nunless on (job, instance) {RANGE.baselined()})"
    return [
        "Series",
        ranking(
            "Series against their budget",
            "From 90%, new spend goes to a session and task named `other`. The setting is `series_budget`.",
            "instance",
            f"topk(20, {used})",
            SHARE,
            FILLING,
        ).span(8),
        ranking(
            "Spend by origin",
            "Live spend was read within 5 minutes. Late spend is catch-up, dated when it was read. History "
            "is an import, and shows only once it is backfilled.",
            "origin",
            RANGE.total("agent_usd_total", by="origin") + " > 0",
        ).span(8),
        stats(
            "Limits of this range",
            "Spend past the series budget has no session or task of its own. An exporter with no baseline "
            "has no sample in the lookback before the range, so its figures are a lower bound: raise "
            "Lookback, or backfill.",
            Figure("Past the budget", f"{other} or vector(0)", steps=ANY_IS_DOUBT),
            Figure("Exporters with no baseline", f"{unknown} or vector(0)", COUNT, ANY_IS_DOUBT),
        )
        .span(8)
        .height(7),
        listing(
            "Firing alerts",
            "From the shipped rules, for all exporters. docs/alerts.md has the runbook.",
            ["alertname", "severity"],
            Figure(
                "Firing",
                'count by (alertname, severity) (ALERTS{alertname=~"AgentCost.+", alertstate="firing"})',
                COUNT,
                ANY_IS_FAULT,
            ),
        )
        .no_value("None")
        .span(24)
        .height(6),
    ]
