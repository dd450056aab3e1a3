"""Prints results as Markdown."""

import platform
import re
from pathlib import Path

import psutil

from benchmarks.bench import Bench, Row
from benchmarks.process import offline

HEADER = "| Work | Target | agent-cost | Peers | Met |\n|---|---|---|---|---|"


def line(row: Row) -> str:
    return f"| {row.work} | {row.target} | {row.ours} | {row.peers} | {'yes' if row.met else '**no**'} |"


def footer(bench: Bench) -> str:
    memory = psutil.virtual_memory().total / 2**30
    notes = [
        f"Hardware: {_processor()}, {psutil.cpu_count()} cores, {memory:.0f} GiB; {platform.system()}, "
        f"Python {platform.python_version()}.",
        f"Times are medians of {bench.runs} runs at scale {bench.scale:g}, with the files in the page cache. "
        f"Commands ran {'with no' if offline() else 'with the'} network.",
        "A command's memory is the peak of its largest process, and never reads below the benchmark's own.",
        "Token totals equal the generator's, except where a peer's is listed here.",
        *dict.fromkeys(bench.notes),
    ]
    return "".join(f"\n- {note}" for note in notes)


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return named[1] if named else platform.machine()
