"""What could make a total wrong or incomplete, for the warnings beside it."""

from msgspec import Struct

from agent_cost.facts import REJECTED, UNKNOWN_FORMAT, UNREADABLE
from agent_cost.ledger import Ledger
from agent_cost.merging import CONFLICT
from agent_cost.readonly.files import printable
from agent_cost.times import MINUTE, SLOT

ACTIVE = 10 * MINUTE

_WORDS = {
    REJECTED: "rejected line(s)",
    UNREADABLE: "unreadable file(s)",
    UNKNOWN_FORMAT: "file(s) in a format that is not understood",
}


class FileProblem(Struct):
    agent: str
    kind: str
    path: str
    count: int
    detail: str


def file_problems(ledger: Ledger) -> list[FileProblem]:
    rows = ledger.db.execute(
        "SELECT agent, kind, path, count, detail FROM problems ORDER BY agent, kind, path"
    )
    return [
        FileProblem(agent, kind, printable(path), count, detail) for agent, kind, path, count, detail in rows
    ]


def problem_counts(ledger: Ledger) -> dict[tuple[str, str], int]:
    """By agent and kind: lines for rejections, and files for the rest."""
    sql = "SELECT agent, kind, iif(kind = ?, sum(count), count(*)) FROM problems GROUP BY 1, 2"
    return {(agent, kind): count for agent, kind, count in ledger.db.execute(sql, (REJECTED,))}


def problem_warnings(ledger: Ledger) -> list[str]:
    return [
        f"{agent}: {count:,} {_WORDS[kind]}; `agent-cost doctor` says which and why."
        for (agent, kind), count in problem_counts(ledger).items()
    ]


def conflict_counts(ledger: Ledger) -> dict[str, int]:
    """By agent, the responses whose lines disagree for no known reason."""
    sql = "SELECT s.agent, count(*) FROM responses r CROSS JOIN streams s ON s.id = r.stream"
    return dict(ledger.db.execute(f"{sql} WHERE r.witness = {CONFLICT} GROUP BY 1"))


def active_sessions(ledger: Ledger, now: int) -> list[tuple[str, str, int]]:
    """The agent, id and latest response time of each session that wrote in the last ten minutes."""
    return ledger.db.execute(
        """SELECT s.agent, s.session, max(t.last) FROM totals t CROSS JOIN streams s ON s.id = t.stream
        WHERE t.slot BETWEEN ?1 - ?2 - ?3 AND ?1 + ?3 AND t.last >= ?1 - ?2 AND t.first <= ?1 + ?4
        GROUP BY 1, 2 ORDER BY 3 DESC""",
        (now, ACTIVE, SLOT, MINUTE),
    ).fetchall()
