"""Learns the commits made in each worktree, and keeps them."""

from collections.abc import Iterable

from agent_cost.ledger import Ledger
from agent_cost.ledger.recording import Recorder
from agent_cost.readonly import git
from agent_cost.times import LATEST

# Enough to reach a known commit on nearly every read after the first.
_RECENT_ENTRIES = 100


def moved(ledger: Ledger, among: Iterable[str] | None = None) -> set[str]:
    """The worktrees whose HEAD has moved since they were read."""
    sql = "SELECT path, git_dir, stamp FROM worktrees"
    rows = (
        ledger.db.execute(sql).fetchall()
        if among is None
        else [row for path in among for row in ledger.db.execute(f"{sql} WHERE path = ?", (path,))]
    )
    return {path for path, git_dir, stamp in rows if git.head_stamp(git_dir) != stamp}


def read(recorder: Recorder, worktrees: set[str]) -> None:
    """Reads these worktrees, and those with new responses, where anything is left to learn."""
    ledger = recorder.ledger
    needed = dict.fromkeys(worktrees, LATEST)
    for stream, time in recorder.outdated.items():
        if path := ledger.value("SELECT worktree FROM streams WHERE id = ?", stream):
            needed[path] = min(time, needed.get(path, time))
    for path, start in needed.items():
        sql = f"SELECT git_dir, stamp, coalesce(since, {LATEST}) FROM worktrees WHERE path = ?"
        for git_dir, known_stamp, since in ledger.db.execute(sql, (path,)).fetchall():
            stamp = git.head_stamp(git_dir)
            if stamp != known_stamp or start < since:
                problem = (
                    _learn(recorder, path, git_dir, min(start, since), start < since) if stamp else "gone"
                )
                ledger.db.execute(
                    "UPDATE worktrees SET stamp = ?, since = ?, problem = ? WHERE path = ?",
                    (stamp, min(start, since), problem, path),
                )


def _learn(recorder: Recorder, worktree: str, git_dir: str, since: int, in_full: bool) -> str | None:
    """Returns what went wrong, if anything did."""
    ledger = recorder.ledger
    known = "SELECT 1 FROM commits WHERE sha = ? AND worktree = ?"
    try:
        entries = [] if in_full else git.reflog(git_dir, _RECENT_ENTRIES)
        if not any(entry.made_here and ledger.value(known, entry.sha, worktree) for entry in entries):
            entries = git.reflog(git_dir)
            reach = min((entry.time for entry in entries), default=LATEST)
            if since < reach:
                older = git.history(git_dir, since, {entry.email for entry in entries})
                entries += [entry for entry in older if entry.time < reach]
    except git.GitError as error:
        return str(error)
    last = ledger.value("SELECT coalesce(max(id), 0) FROM commits")
    ledger.db.executemany(
        "INSERT OR IGNORE INTO commits VALUES (NULL, ?, ?, ?, ?, ?)",
        [
            (worktree, one.sha, one.time, one.branch, one.subject)
            for one in reversed(entries)
            if one.made_here
        ],
    )
    earliest = ledger.value("SELECT min(time) FROM commits NOT INDEXED WHERE id > ?", last)
    recorder.reclose_from = min(recorder.reclose_from, LATEST if earliest is None else earliest)
    return None
