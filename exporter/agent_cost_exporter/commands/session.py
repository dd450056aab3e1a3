from typing import TYPE_CHECKING

import click

from agent_cost_exporter.options import caught_up, with_settings

if TYPE_CHECKING:
    from agent_cost_exporter.settings import Settings


@click.command()
@click.argument("prefix", metavar="ID")
@with_settings
def command(settings: "Settings", prefix: str) -> None:
    """Explain one session's spend."""
    from agent_cost.query import Query, report
    from agent_cost_exporter.tables import report_table

    with caught_up(settings) as accounts:
        query = Query(("subagent", "model"), where={"session": [accounts.known_session(prefix)]})
        click.echo(report_table(report(accounts, query)))
