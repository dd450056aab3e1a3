"""Brings the ledger up to date with the agents' folders and their repositories."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct, field

from agent_cost.attribution import closings, projects, repositories
from agent_cost.facts import UNREADABLE, Cursor
from agent_cost.ledger import Ledger, hidden, totals
from agent_cost.ledger.recording import Recorder
from agent_cost.readonly.files import is_gone, look
from agent_cost.sources import Source
from agent_cost.workers import Job, read_all

# Called with the work done and the work in all, roughly in bytes.
Progress = Callable[[int, int], None]

_PATH_CODEC = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()


class Survey(Struct):
    """How the folders differ from the ledger."""

    complete: bool  # Every file was looked at.
    changed: dict[str, tuple[Source, int]] = field(default_factory=dict)  # With each file's size.
    gone: list[bytes] = field(default_factory=list)
    blocked: dict[bytes, tuple[str, str]] = field(default_factory=dict)  # Folders, with agent and cause.

    def compare(self, path: str, source: Source, known_stamp: int | None) -> None:
        try:
            stamp, size = look(path)
        except OSError as error:
            if not is_gone(error):
                self.changed[path] = source, 0
            elif known_stamp is not None:
                self.gone.append(os.fsencode(path))
        else:
            if stamp != known_stamp:
                self.changed[path] = source, size


def catch_up(
    ledger: Ledger, sources: Sequence[Source], progress: Progress | None = None, tasks: bool = True
) -> bool:
    """Reads whatever is new in any source. Returns whether there was anything."""
    return absorb(ledger, sweep(ledger, sources), progress, tasks=tasks)


def sweep(ledger: Ledger, sources: Sequence[Source]) -> Survey:
    survey = Survey(complete=True)
    with ledger.reading():
        known = ledger.db.execute("SELECT path, stamp FROM files WHERE NOT gone")
        stamps = {path.decode(*_PATH_CODEC): stamp for path, stamp in known}
    missing = stamps.copy()
    for source in sources:

        def unreadable(folder: str, error: OSError, agent: str = source.agent) -> None:
            survey.blocked[os.fsencode(folder)] = agent, error.strerror or "Cannot be listed"

        for path in source.files(unreadable):
            survey.compare(path, source, missing.pop(path, None) or stamps.get(path))
    roots = tuple(os.path.join(source.root, "") for source in sources)
    survey.gone += [os.fsencode(path) for path in missing if path.startswith(roots)]
    return survey


def glance(ledger: Ledger, files: Mapping[str, Source]) -> Survey:
    """Looks at these files only."""
    survey = Survey(complete=False)
    for path, source in files.items():
        survey.compare(
            path,
            source,
            ledger.value("SELECT stamp FROM files WHERE path = ? AND NOT gone", os.fsencode(path)),
        )
    return survey


def absorb(
    ledger: Ledger,
    survey: Survey,
    progress: Progress | None = None,
    worktrees: Iterable[str] | None = None,
    tasks: bool = True,
) -> bool:
    """Reads what a survey found, and the commits of `worktrees` or else of all, in one transaction.

    Without `tasks`, matching the commits to responses is left to the next call that has it.
    """
    moved = repositories.moved(ledger, worktrees)
    unfinished = (survey.complete and _has_loose_ends(ledger, survey)) or (
        tasks and closings.are_outdated(ledger)
    )
    if not (survey.changed or survey.gone or moved or unfinished):
        return False
    with ledger.writing():
        recorder = record(ledger, survey, progress)
        projects.place(recorder)
        with repositories.learning(recorder, moved):
            totals.refresh(ledger, recorder.outdated)
        closings.postpone(recorder)
        if tasks:
            closings.refresh(ledger)
    return True


def record(ledger: Ledger, survey: Survey, progress: Progress | None = None) -> Recorder:
    """Records the facts alone, with nothing attributed or summed."""
    recorder = Recorder(ledger)
    _read(recorder, survey, progress)
    hidden.note_changes(recorder)
    if survey.complete:
        hidden.derive(recorder)
    return recorder


def _has_loose_ends(ledger: Ledger, survey: Survey) -> bool:
    blocked = ledger.column("SELECT path FROM problems WHERE path NOT IN (SELECT path FROM files)")
    return set(blocked) != set(survey.blocked) or ledger.value("SELECT 1 FROM underived") is not None


def _read(recorder: Recorder, survey: Survey, progress: Progress | None) -> None:
    db = recorder.ledger.db
    jobs = []
    for path, (source, size) in survey.changed.items():
        name = os.fsencode(path)
        row = db.execute("SELECT stamp, offset, size, fingerprint, state FROM files WHERE path = ?", (name,))
        jobs.append(Job(source.agent, source.label, name, Cursor(*row.fetchone() or ()), size))
    done, total = 0, sum(job.work for job in jobs)
    for batch, work in read_all(jobs):
        recorder.record(batch)
        done += work
        if progress:
            progress(done, total)
    gone = [(name,) for name in survey.gone]
    db.executemany("UPDATE files SET gone = 1 WHERE path = ?", gone)
    db.executemany("DELETE FROM problems WHERE path = ?", gone)
    if survey.complete:
        db.execute("DELETE FROM problems WHERE path NOT IN (SELECT path FROM files)")
        db.executemany(
            "REPLACE INTO problems VALUES (?, ?, ?, 1, ?)",
            [(name, UNREADABLE, *cause) for name, cause in survey.blocked.items()],
        )
