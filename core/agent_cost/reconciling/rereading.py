"""Reads the transcripts again from their first byte, into a scratch ledger, and compares."""

import json
import os
from pathlib import Path

from agent_cost import ingest
from agent_cost.accounts import Accounts
from agent_cost.amounts import Amount
from agent_cost.facts import UNREADABLE, Response
from agent_cost.ledger import Ledger, hidden
from agent_cost.ledger.recording import RESPONSE_COLUMNS
from agent_cost.merging import CONFLICT
from agent_cost.money import display
from agent_cost.readonly.files import printable
from agent_cost.reconciling.checks import Check, listed
from agent_cost.reconciling.pins import Pin
from agent_cost.sources import Source
from agent_cost.times import iso

_COLUMNS = ", ".join(f"r.{name}" for name in Response.__struct_fields__)
# The files of the pin's sessions, and of the sessions that share a file with them, as a fork's parent does.
_FILES = """
    WITH own AS (
        SELECT path FROM file_sessions WHERE session IN (SELECT session FROM streams s WHERE {streams}))
    SELECT f.path, f.agent, f.source, f.stamp, f.gone OR f.rewritten, json_group_array(n.session)
    FROM file_sessions n JOIN files f USING (path)
    WHERE n.session IN (SELECT session FROM file_sessions WHERE path IN own) GROUP BY 1"""


class _Comparison:
    def __init__(self, accounts: Accounts, pin: Pin, fresh: Ledger) -> None:
        self._accounts, self._ledger, self._pin, self._fresh = accounts, accounts.ledger, pin, fresh
        self.lost: set[str] = set()  # Sessions that had a file which is now gone or rewritten.
        self.growing: set[str] = set()  # Sessions whose files changed after the ledger last read them.
        self.gone, self.matched = Amount(), 0
        self.differences: list[str] = []

    def read(self) -> None:
        rows = self._ledger.db.execute(
            _FILES.format(streams=self._pin.streams), self._pin.parameters
        ).fetchall()
        survey = ingest.Survey(complete=True)
        for path, agent, source, *_ in rows:
            survey.compare(os.fsdecode(path), Source(agent, Path(source)), None)
        with self._fresh.writing():
            ingest.record(self._fresh, survey)
        for path, _, _, stamp, lost, sessions in rows:
            fresh_stamp = self._fresh.value("SELECT stamp FROM files WHERE path = ?", path)
            if lost or fresh_stamp is None:
                self.lost.update(json.loads(sessions))
            if fresh_stamp and fresh_stamp != stamp:
                self.growing.update(json.loads(sessions))
        for path, detail in self._fresh.db.execute(
            "SELECT path, detail FROM problems WHERE kind = ?", (UNREADABLE,)
        ):
            self.differences.append(f"{printable(path)} cannot be read ({detail})")

    def compare(self) -> None:
        pin = self._pin
        for session, *row in self._ledger.db.execute(
            f"SELECT s.session, {_COLUMNS} {pin.responses}", pin.parameters
        ):
            self._compare(session, Response(*row))
        sessions = {
            name
            for (name,) in self._ledger.db.execute(
                f"SELECT session FROM streams s WHERE {pin.streams}", pin.parameters
            )
        }
        everything = Pin(pin.time)
        for session, key in self._fresh.db.execute(
            f"SELECT s.session, r.key {everything.responses}", everything.parameters
        ):
            if session in sessions and not self._is_excused(session, key) and not _find(self._ledger, key):
                self.differences.append(f"{key} is not in the ledger")

    def _compare(self, session: str, kept: Response) -> None:
        found = _find(self._fresh, kept.key)
        lost = session in self.lost
        if (
            found
            and found.counts == kept.counts
            and (lost or (found.tariff, found.time) == (kept.tariff, kept.time))
        ):
            self.matched += 1
        elif lost and (not found or found.rank < kept.rank or kept.witness == CONFLICT):
            self.gone += self._accounts.price(kept.tariff, kept.time, kept.counts)[1]
        elif (found or any(kept.counts)) and not self._is_excused(session, kept.key):
            theirs = f"{found.counts} at {iso(found.time)}" if found else "missing"
            self.differences.append(
                f"{kept.key} is {kept.counts} at {iso(kept.time)} in the ledger and {theirs} on disk"
            )

    def _is_excused(self, session: str, key: str) -> bool:
        """With a file missing, a roll-up seems to hide the calls that the ledger has from that file."""
        return session in self.growing or (session in self.lost and key.startswith(hidden.PREFIX))


def reread(accounts: Accounts, pin: Pin) -> tuple[Check, Amount]:
    """The check, and the spend whose transcripts are gone."""
    with Ledger(None) as fresh:
        comparison = _Comparison(accounts, pin, fresh)
        comparison.read()
        with fresh.reading():
            comparison.compare()
    if differences := comparison.differences:
        return Check(
            "transcripts", False, f"{len(differences):,} difference(s): {listed(differences)}"
        ), comparison.gone
    detail = f"a new read gives the same {comparison.matched:,} responses"
    if comparison.gone.responses:
        detail += f"; {display(comparison.gone.usd)} more is in transcripts that are gone"
    return Check("transcripts", True, detail), comparison.gone


def _find(ledger: Ledger, key: str) -> Response | None:
    row = ledger.db.execute(f"SELECT {RESPONSE_COLUMNS} FROM responses WHERE key = ?", (key,)).fetchone()
    return Response(*row) if row else None
