"""Keeps the ledger and the counters up to date, one step at a time. It never sleeps and has no threads."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress

from agent_cost import ingest
from agent_cost.accounts import Accounts
from agent_cost.counters.crediting import Counters
from agent_cost.errors import UserError
from agent_cost.health import problem_warnings
from agent_cost.ledger import Ledger
from agent_cost.readers import readers
from agent_cost.readonly.files import look
from agent_cost.sources import Source
from agent_cost.times import DAY, Clock, now
from agent_cost_exporter.metrics.privacy import Privacy
from agent_cost_exporter.metrics.snapshot import Photographer, Status
from agent_cost_exporter.settings import Settings

log = logging.getLogger("agent-cost")

# How many of the files written last are polled between sweeps.
HOT_FILES = 100


class Keeper:
    def __init__(self, settings: Settings, ledger: Ledger, clock: Clock = now) -> None:
        self.settings, self.clock, self._ledger = settings, clock, ledger
        self.prices, self.tasks = settings.price_book(), settings.task_rules()
        self.sources = settings.sources()
        self.status = Status()
        self.wants_sweep = True
        self._sheet_stamps = self._look_at_sheets()
        self._counters: Counters | None = None
        self._found: list[Source] = []
        self._hot: dict[str, Source] = {}
        self._worktrees: list[str] = []
        self._warnings: list[str] = []
        self._version = self._credited_at = 0
        self._photographer = Photographer(settings, Privacy(settings, ledger))
        self.snapshot = self._photographer.take(self._current_counters(), self.status)

    def sweep(self, progress: ingest.Progress | None = None) -> None:
        """Looks at every file and repository. This is the truth; the other steps only hasten it."""
        self.sources = self.settings.sources()
        self._found = [source for source in self.sources if source.folders()]
        self._current_counters()
        changed = ingest.catch_up(self._ledger, self.sources, progress)
        self._credit(
            changed
            or self.wants_sweep
            or {source.agent for source in self._found} != self.status.scanned.keys()
        )
        self.status.scanned = dict.fromkeys((source.agent for source in self._found), self.clock())
        self.wants_sweep = False
        self._publish()
        self._find_activity()

    def poll(self) -> None:
        """Looks at what changed last, where the next change is likeliest."""
        self.wants_sweep |= [source for source in self.sources if source.folders()] != self._found
        self._absorb(ingest.glance(self._ledger, self._hot), self._worktrees)

    def notice(self, paths: Iterable[str]) -> None:
        """Reads the files that events have named."""
        files = {}
        for path in (path.removesuffix("-wal") for path in paths):
            for source in self._found:
                if path.startswith(os.path.join(source.root, "")) and readers()[source.agent].wants(path):
                    files[path] = source
        self._absorb(ingest.glance(self._ledger, files), ())

    def _absorb(self, survey: ingest.Survey, worktrees: Iterable[str]) -> None:
        self._current_counters()
        changed = ingest.absorb(self._ledger, survey, worktrees=worktrees)
        if changed:
            self._warm(survey)
            self.wants_sweep |= self._ledger.value("SELECT 1 FROM underived") is not None
        if self._credit(changed):
            self._publish()
            self._find_worktrees()

    def _credit(self, changed: bool) -> bool:
        """Credits if this or another process changed the ledger, or time alone may have."""
        counters, time = self._current_counters(), self.clock()
        version = self._ledger.value("PRAGMA data_version")
        if not changed and version == self._version and self._credited_at <= time < counters.due:
            return False
        self._counters = None  # Should this fail, the counters in memory are ahead of those on disk.
        counters.credit(self._found)
        self._counters, self._version, self._credited_at = counters, version, time
        return True

    def _publish(self) -> None:
        self.snapshot = self._photographer.take(self._current_counters(), self.status)
        warnings = problem_warnings(self._ledger)
        for warning in set(warnings) - set(self._warnings):
            log.warning(warning)
        self._warnings = warnings

    def _current_counters(self) -> Counters:
        self._reload_prices()
        if self._counters is None or self._counters.accounts.prices is not self.prices:
            accounts = Accounts(self._ledger, self.prices, self.tasks, self.clock)
            self._counters = Counters(accounts, self.settings.series_budget, self.settings.drop_label)
        return self._counters

    def _reload_prices(self) -> None:
        if (stamps := self._look_at_sheets()) == self._sheet_stamps:
            return
        self._sheet_stamps, self._version = stamps, -1
        try:
            self.prices, self.status.price_error = self.settings.price_book(), ""
            log.info("Prices reloaded (%s).", self.prices.identity)
        except UserError as error:
            self.status.price_error = str(error)
            log.error("The old prices stay in force. %s", error)

    def _look_at_sheets(self) -> dict[str, tuple[int, int]]:
        stamps = {}
        for sheet in self.prices.sheets:
            with suppress(OSError):
                stamps[sheet.name] = look(str(sheet.path))
        return stamps

    def _warm(self, survey: ingest.Survey) -> None:
        for path, (source, _) in survey.changed.items():
            self._hot.pop(path, None)
            self._hot[path] = source
        self._hot = dict(list(self._hot.items())[-HOT_FILES:])

    def _find_activity(self) -> None:
        sources = {(source.agent, source.label): source for source in self._found}
        recent = self._ledger.db.execute(
            """SELECT f.path, f.agent, f.source FROM (
                SELECT session, max(last) AS last FROM totals t CROSS JOIN streams s ON s.id = t.stream
                WHERE slot > ? GROUP BY 1
            ) CROSS JOIN file_sessions USING (session) CROSS JOIN files f USING (path)
            WHERE NOT f.gone AND f.stamp GROUP BY 1 ORDER BY max(last) DESC LIMIT ?""",
            (self.clock() - DAY, HOT_FILES),
        ).fetchall()
        self._hot = {os.fsdecode(row[0]): sources[row[1:]] for row in reversed(recent) if row[1:] in sources}
        self._find_worktrees()

    def _find_worktrees(self) -> None:
        """A commit matters soon only where spend is waiting for one."""
        self._worktrees = self._ledger.column(
            "SELECT DISTINCT worktree FROM streams WHERE id IN (SELECT stream FROM open_credits)"
        )
