"""What `doctor` finds: where it looked, what it could not use, and whether the ledger is sound."""

from msgspec import Struct, field

from agent_cost import health
from agent_cost.accounts import Accounts
from agent_cost.attribution.repositories import GONE
from agent_cost.facts import REJECTED
from agent_cost.health import FileProblem
from agent_cost.ingest import catch_up
from agent_cost.ledger import FILE_NAME, DamagedLedgerError
from agent_cost.pricing import overlay_template
from agent_cost.query import Query, report
from agent_cost.reconciling import checks
from agent_cost.reconciling.pins import Pin
from agent_cost.times import LATEST, now
from agent_cost_exporter.options import progress_bar
from agent_cost_exporter.settings import Settings


class Searched(Struct):
    agent: str
    folder: str
    found: bool
    files: int = 0
    responses: int = 0


class Unpriced(Struct):
    model: str
    tokens: int
    searches: int
    reason: str


class Diagnosis(Struct):
    ledger: str
    sources: list[Searched]
    sheets: list[dict[str, object]]
    ok: bool = False
    ledger_faults: list[str] = field(default_factory=list)
    problems: list[FileProblem] = field(default_factory=list)
    dedup_conflicts: str = ""
    repositories: dict[str, str] = field(default_factory=dict)  # Those that git cannot read, with the cause.
    unpriced: list[Unpriced] = field(default_factory=list)
    overlay: str = ""


def diagnose(settings: Settings) -> Diagnosis:
    prices, tasks, sources = settings.price_book(), settings.task_rules(), settings.sources()
    found = Diagnosis(
        str(settings.state_path / FILE_NAME),
        [Searched(source.agent, source.label, bool(source.folders())) for source in sources],
        [
            {"name": sheet.name, "checked": sheet.checked, "stale": sheet.stale(now())}
            for sheet in prices.sheets
        ],
    )
    try:
        with settings.open_ledger() as ledger:
            found.ledger_faults = ledger.faults()
            if not found.ledger_faults:
                accounts = Accounts(ledger, prices, tasks)
                with progress_bar() as progress:
                    catch_up(ledger, sources, progress)
                with ledger.reading():
                    _examine(accounts, found)
    except DamagedLedgerError as error:
        found.ledger_faults.append(str(error))
    found.ok = not found.ledger_faults and all(problem.kind == REJECTED for problem in found.problems)
    return found


def _examine(accounts: Accounts, found: Diagnosis) -> None:
    ledger, everything = accounts.ledger, Pin(LATEST)
    spend = report(accounts, Query(("agent", "source")))
    for source in found.sources:
        sql = "SELECT count(*) FROM files WHERE agent = ? AND source = ? AND NOT gone"
        source.files = ledger.value(sql, source.agent, source.folder)
        source.responses = (
            amount.responses if (amount := spend.rows.get((source.agent, source.folder))) else 0
        )
    total, by_task = checks.recount(accounts, everything), report(accounts, Query(("task",)))
    sums = checks.adds_up(spend, total), checks.adds_up(by_task, total), checks.counters(accounts)
    found.ledger_faults += [check.detail for check in sums if not check.ok]
    found.problems = health.file_problems(ledger)
    found.dedup_conflicts = "" if (dedup := checks.dedup(accounts, everything)).ok else dedup.detail
    found.repositories = dict(
        ledger.db.execute("SELECT path, problem FROM worktrees WHERE problem != ?", (GONE,))
    )
    found.unpriced = [
        Unpriced(model, amount.unpriced_tokens, amount.unpriced[-1], reason)
        for (model, reason), amount in spend.unpriced().items()
    ]
    if lacking := {tariff for (tariff, _), amount in spend.quotes.items() if any(amount.unpriced)}:
        found.overlay = overlay_template(lacking, now(), accounts.prices)
