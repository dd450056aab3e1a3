"""The long reliability runs. From the project's root: python -m scripts.soak kills|endure"""

import os
import random
import tempfile
from statistics import median

import click

from tests.support.soak import kill_repeatedly, soak
from tests.support.world import World

# How much the daemon may grow between the second and the last quarter of its final life.
_MEMORY_GROWTH = 1.1


@click.group(help=__doc__)
@click.option("--seed", default=0)
@click.pass_context
def main(context, seed):
    world = World(context.with_resource(tempfile.TemporaryDirectory()))
    os.environ.clear()
    os.environ.update(world.env)
    context.obj = world, random.Random(seed)


@main.command()
@click.option("--count", default=200)
@click.pass_obj
def kills(given, count):
    """SIGKILL at random moments."""
    workload, phases = kill_repeatedly(*given, count)
    click.echo(
        f"Exact at ${workload.total:,} after {count} kills {dict(phases)} and {workload.scrapes} scrapes."
    )


@main.command()
@click.option("--minutes", default=20)
@click.pass_obj
def endure(given, minutes):
    """Fifty sessions, a scrape each second, reconciliations and kills."""
    workload, footprints = soak(*given, 60 * minutes)
    size = len(footprints) // 4
    quarters = [footprints[start * size :][:size] for start in range(4)]
    memory, descriptors = ([median(one[part] for one in quarter) for quarter in quarters] for part in (0, 1))
    click.echo(f"Exact at ${workload.total:,} after {workload.scrapes} scrapes.")
    click.echo(f"By quarter: {[round(rss / 1e6) for rss in memory]} MB, {descriptors} descriptors.")
    if memory[3] > _MEMORY_GROWTH * memory[1] or descriptors[3] > descriptors[1]:
        raise click.ClickException("the daemon grew")


if __name__ == "__main__":
    main()
