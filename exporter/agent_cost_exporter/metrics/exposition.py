"""The text of `/metrics`. A scrape renders only the counters that moved, and keeps the others' lines."""

import threading
from collections.abc import Iterable

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from prometheus_client import CollectorRegistry, generate_latest

from agent_cost_exporter.metrics.instruments import NO_LIMITS, Instruments
from agent_cost_exporter.metrics.snapshot import Sample, Snapshot

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# Each family's lines, each under the part of it that never changes.
Lines = dict[bytes, dict[bytes, bytes]]


class Exposition:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start()

    def text(self, snapshot: Snapshot) -> bytes:
        with self._lock:
            if snapshot is not self._shown:
                before = self._shown
                if snapshot.epoch != before.epoch or not before.counters.keys() <= snapshot.counters.keys():
                    # The SDK never forgets a series, so one that expires takes the provider with it.
                    self._instruments.close()
                    self._start()
                self._update(snapshot)
            return self._text

    def _start(self) -> None:
        self._registry = CollectorRegistry()
        reader = PrometheusMetricReader(
            scope_info_enabled=False, registry=self._registry, cardinality_limits=NO_LIMITS
        )
        self._instruments = Instruments(reader)
        self._shown, self._text = Snapshot(), b""
        self._counters: Lines = {}

    def _update(self, snapshot: Snapshot) -> None:
        before = self._shown.counters
        moved = [sample for number, sample in snapshot.counters.items() if before.get(number) is not sample]
        others = []
        for family, lines in self._render([*moved, *snapshot.gauges]).items():
            if family.endswith(b"_total"):
                self._counters.setdefault(family, {}).update(lines)
            else:
                others.append(lines)
        families = (*self._counters.values(), *others)
        self._shown, self._text = snapshot, b"".join([b"".join(lines.values()) for lines in families])

    def _render(self, samples: Iterable[Sample]) -> Lines:
        self._instruments.show(samples)
        families: Lines = {}
        for line in generate_latest(self._registry).splitlines(keepends=True):
            if line.startswith(b"# HELP"):
                lines = families[line.split()[2]] = {}
            lines[line.rpartition(b" ")[0]] = line
        return families
