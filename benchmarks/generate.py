"""Writes a generated home folder, and its true totals in a JSON file beside it."""

import subprocess
from datetime import UTC, datetime
from pathlib import Path

import click
import msgspec

from agent_cost.times import instant
from agent_cost_exporter.synthetic.history import History
from agent_cost_exporter.synthetic.home import Home, Truth
from agent_cost_exporter.synthetic.session import AGENTS, MEAN_RESPONSES

START = instant(datetime(2026, 9, 1, tzinfo=UTC))
DAYS = 90


def truth_path(home: Path) -> Path:
    return home.with_name(f"{home.name}.truth.json")


def generate(
    agent: str, path: Path, responses: int, seed: int = 0, projects: int = 12, lean: bool = False
) -> Truth:
    home = Home(path, seed, lean)
    history = History(home, START, projects)
    history.add(history.working_days(agent, max(3, responses / MEAN_RESPONSES / DAYS)))
    while home.truth.responses < responses:
        history.step()
    home.close()
    for repository in history.repositories:
        # Git packs a repository that is in use by itself.
        subprocess.run(["git", "-C", repository.cwd, "repack", "-adq", "--window=0"], check=True)
    truth_path(path).write_bytes(msgspec.json.format(msgspec.json.encode(home.truth)))
    return home.truth


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("agent", type=click.Choice(list(AGENTS)))
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--responses", type=click.IntRange(min=1), default=80_000)
@click.option("--seed", default=0)
@click.option("--projects", type=click.IntRange(min=1), default=12)
@click.option("--lean", is_flag=True, help="Leave out the text and tool calls that bear on no figure.")
def main(agent: str, folder: Path, responses: int, seed: int, projects: int, lean: bool) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise click.UsageError(f"{folder} is not empty")
    truth = generate(agent, folder, responses, seed, projects, lean)
    click.echo(
        f"{truth.responses:,} responses, {truth.tokens:,} tokens and {truth.commits:,} commits in {folder}"
    )


if __name__ == "__main__":
    main()
