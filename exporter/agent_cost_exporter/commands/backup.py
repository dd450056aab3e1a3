from pathlib import Path
from typing import TYPE_CHECKING

import click

from agent_cost_exporter.options import with_settings

if TYPE_CHECKING:
    from agent_cost_exporter.settings import Settings

_EXAMPLES = """\b
Example:
  agent-cost backup ~/backups/ledger-2027-01.sqlite
"""


@click.command(epilog=_EXAMPLES)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_settings
def command(settings: "Settings", file: Path) -> None:
    """Copy the ledger to a new FILE, even while the daemon writes."""
    from agent_cost.errors import UserError
    from agent_cost.ledger import FILE_NAME

    if not (settings.state_path / FILE_NAME).exists():
        raise UserError(f"There is no ledger in {settings.state_path}")
    with settings.open_ledger() as ledger:
        ledger.back_up(settings.writable(file))
        click.echo(f"Copied {ledger.path} to {file}", err=True)
