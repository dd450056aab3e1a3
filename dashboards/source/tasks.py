"""Tasks and sessions: what the money bought."""

from grafana_foundation_sdk.models.dashboard import Dashboard, DynamicConfigValue

from dashboards.source.panels import (
    SHARE,
    Figure,
    board,
    label_variable,
    listing,
    ranking,
    stats,
    tasks_link,
)
from dashboards.source.promql import EXPORTERS, RANGE, latest, series

_PROJECT, _TASK = 'project=~"$project"', 'task=~"$task"'
_DATING = (
    "A task is credited when its commit lands, so a range that starts between the work and the commit "
    "includes all of that work, and one that ends there shows it as pending. Imported history is dated "
    "when it was spent."
)


def build() -> Dashboard:
    return board(
        "tasks",
        "Tasks and sessions",
        [*_tasks(), *_drill_down(), *_sessions()],
        label_variable("project", series("project_usd_total", EXPORTERS)),
        label_variable("task", series("task_usd_total", EXPORTERS, _PROJECT)),
    )


def _credited(*matchers: str, by: str = "") -> str:
    return RANGE.total("task_usd_total", _PROJECT, *matchers, by=by)


def _pending(by: str = "") -> str:
    """What each session spent in the range beyond what it credited to tasks.

    The pending gauge would also count intervals that were left open before the range, and has no history.
    """
    shared = "job, instance, project, session, model, bucket"
    spent = RANGE.total("session_usd_total", _PROJECT, by=shared)
    uncredited = f'label_replace({spent}, "side", "spent", "", "")\nor -{_credited(by=shared)}'
    return f"sum by ({by}) (sum by ({shared}) ({uncredited}) > 1e-9)"


def _tasks() -> list[object]:
    tagged, pending = _credited('task!="unattributed"'), _pending()
    untagged = _credited('task="unattributed"')
    lines = (
        f"{_credited(by='project, task')} > 0\n"
        f'or label_replace({_pending("project")}, "task", "pending", "", "")'
    )
    covered = f"({tagged} or vector(0))\n/ ((({_credited()} or vector(0)) + ({pending} or vector(0))) > 0)"
    links = tasks_link(project="__data.fields.Project", task="__data.fields.Task")
    return [
        stats(
            "Attribution",
            "Unattributed spend closed with no tag, had no repository, or stayed open for over 7 days. "
            f"Pending spend still waits for a commit. {_DATING}",
            Figure("On tasks", f"{tagged} or vector(0)"),
            Figure("Unattributed", f"{untagged} or vector(0)"),
            Figure("Pending", f"{pending} or vector(0)"),
            Figure("Covered share", covered, SHARE),
        ).span(19),
        stats(
            "Awaiting a commit",
            "All the spend in intervals that are open at the end of the range, whenever it was spent.",
            Figure("Open", f"sum{latest('pending_usd', _PROJECT)} or vector(0)"),
        ).span(5),
        listing(
            "Cost per task",
            f"Click a task to drill down. {_DATING}",
            ["task", "project"],
            Figure("Cost", lines, bar=True),
        )
        .override_by_name("Task", [DynamicConfigValue("links", [link.build() for link in links])])
        .span(24)
        .height(10),
    ]


def _drill_down() -> list[object]:
    note = "What was credited in the range to the tasks chosen above. Pending spend has no task yet."
    return [
        "Inside task: $task",
        listing(
            "Its sessions",
            f"The 50 costliest. {note}",
            ["session"],
            Figure("Cost", f"topk(50, {_credited(_TASK, by='session')} > 0)", bar=True),
        )
        .span(10)
        .height(7),
        ranking("Its models", note, "model", _credited(_TASK, by="model") + " > 0").span(7),
        ranking("Its buckets", note, "bucket", _credited(_TASK, by="bucket") + " > 0").span(7),
    ]


def _sessions() -> list[object]:
    spent = RANGE.total("session_usd_total", _PROJECT, by="instance, project, session")
    return [
        "Sessions",
        listing(
            "Costliest sessions",
            "The top 50 by spend inside the range, subagents included. `agent-cost session ID` explains one.",
            ["session", "project", "instance"],
            Figure("Cost", f"topk(50, {spent} > 0)", bar=True),
        )
        .span(17)
        .height(10),
        ranking(
            "Main agents and subagents",
            "Spend in the range, by who made the call.",
            "role",
            RANGE.total("project_usd_total", _PROJECT, by="role") + " > 0",
        )
        .span(7)
        .height(10),
    ]
