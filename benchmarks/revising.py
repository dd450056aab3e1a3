"""Benchmarks in which the daemon revises its whole ledger while it is being scraped."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median

import click

from benchmarks.bench import Bench, Row, duration, expect
from benchmarks.contenders import total_tokens
from benchmarks.daemon import Daemon, samples, serving
from benchmarks.inputs import Input

_LIMIT_SECONDS = 2
_SCRAPE_EVERY = 0.05


def reprice(bench: Bench) -> Iterator[Row]:
    given = bench.input("million")
    home = bench.home(given)
    sheet = home / "discount.toml"
    sheet.touch()

    def adjustment(exposition: str) -> float:
        return sum(samples(exposition, "agent_cost_adjustment_usd"))

    results = []
    with serving(home, f"--prices={sheet}") as daemon:
        daemon.wait_for("/-/ready")
        listed = sum(samples(daemon.get("/metrics")[0], "agent_cost_usd_total"))
        for run in range(1, 1 + bench.runs):
            multiplier = round(1 - run / (1 + bench.runs), 4)
            wanted = listed * (multiplier - 1)
            sheet.write_text(f'[[discount]]\nvendor = "anthropic"\nmultiplier = {multiplier}\n')
            results.append(
                _scrape_until(daemon, lambda text, wanted=wanted: abs(adjustment(text) - wanted) < 0.01)
            )
    yield _row(f"Repricing {given.truth.responses:,} responses, from saving the sheet to `/metrics`", results)


def attribute(bench: Bench) -> Iterator[Row]:
    given = bench.input("million")
    home = bench.home(given)
    with _without_commits(given), serving(home) as daemon:
        daemon.wait_for("/-/ready")
        before = _tasks(daemon, given)
    with serving(home) as daemon:
        start_up = daemon.wait_for("/-/healthy")
        seconds, slowest = _scrape_until(daemon, lambda _: daemon.request("/-/ready")[0] == 200)
        if _tasks(daemon, given) == before:
            raise click.ClickException("the commits moved no spend between tasks")
    work = f"Attributing them to {given.truth.commits:,} new commits, from start to ready (one run)"
    yield _row(work, [(start_up + seconds, slowest)])


@contextmanager
def _without_commits(given: Input) -> Iterator[None]:
    """Hides the branches and reflogs, so that a ledger can be filled before it learns of any commit."""
    places = {
        git / shown: git / hidden
        for git in given.home.glob("src/*/.git")
        for shown, hidden in (("logs", "hidden-logs"), ("refs/heads", "hidden-heads"))
    }
    try:
        for shown, hidden in places.items():
            if not hidden.exists():  # As it would after a run that was killed.
                shown.rename(hidden)
        yield
    finally:
        for shown, hidden in places.items():
            hidden.rename(shown)


def _tasks(daemon: Daemon, given: Input) -> dict[str, int]:
    summary = json.loads(daemon.get("/api/summary?by=task")[0])
    expect(total_tokens(summary), given.truth.tokens)
    return {row["task"]: row["tokens"] for row in summary["rows"]}


def _scrape_until(daemon: Daemon, done: Callable[[str], bool]) -> tuple[float, float]:
    """The seconds that it took, and those of the slowest scrape meanwhile."""
    started, slowest = time.perf_counter(), 0.0
    for _ in daemon.polls("the revision", _SCRAPE_EVERY):
        exposition, seconds = daemon.get("/metrics")
        slowest = max(slowest, seconds)
        if done(exposition):
            break
    return time.perf_counter() - started, slowest


def _row(work: str, results: list[tuple[float, float]]) -> Row:
    seconds, slowest = median(each for each, _ in results), max(each for _, each in results)
    target = f"Under {_LIMIT_SECONDS} s, with scrapes still answered"
    return Row(
        work, target, f"{duration(seconds)}; slowest scrape {duration(slowest)}", seconds < _LIMIT_SECONDS
    )
