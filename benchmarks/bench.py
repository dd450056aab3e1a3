"""What every benchmark is given, and what it gives back."""

import tempfile
from functools import cached_property
from pathlib import Path

import click
from msgspec import Struct

from benchmarks import contenders, inputs
from benchmarks.inputs import FOLDERS, Input
from benchmarks.process import run


class Row(Struct):
    work: str
    target: str
    ours: str
    met: bool
    peers: str = ""


class Bench:
    def __init__(self, data: Path, scratch: Path, scale: float, runs: int, npm_prefix: Path | None) -> None:
        self.data, self.scratch, self.scale, self.runs = data, scratch, scale, runs
        self.notes: list[str] = []
        self._npm_prefix = npm_prefix

    @cached_property
    def peers(self) -> list[contenders.Contender]:
        found = contenders.peers(contenders.fetch_peers(self.data, self._npm_prefix))
        versions = (run([peer.program, "--version"], self.home()).output.decode().strip() for peer in found)
        self.notes.append(f"Peers: {', '.join(versions)}.")
        return found

    def input(self, name: str) -> Input:
        return inputs.load(name, self.data, self.scale)

    def home(self, given: Input | None = None) -> Path:
        """A new home, with no ledger or cache, that links to an input's files."""
        home = Path(tempfile.mkdtemp(dir=self.scratch))
        if given:
            link = home / FOLDERS[given.agent]
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(given.folder)
        return home

    def imported(self, given: Input) -> Path:
        """A new home whose ledger already holds an input."""
        home = self.home(given)
        expect(contenders.OURS.report(given.agent, home)[1], given.truth.tokens)
        return home


def expect(tokens: float, truth: int) -> None:
    if tokens != truth:
        raise click.ClickException(f"agent-cost counted {tokens:,.0f} tokens where there are {truth:,}")


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.999 else f"{seconds:.3g} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


def under(limit: float, work: str, seconds: float) -> Row:
    return Row(work, f"Under {duration(limit)}", duration(seconds), seconds < limit)
