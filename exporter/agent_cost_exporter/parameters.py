"""The filters of a report, as flags and as URL parameters."""

_SELF_NAMED = ("agent", "project", "branch", "session", "subagent", "role", "task", "model", "kind", "bucket")

# Each parameter with its dimension. `--source` itself says what to read, so its filter has another name.
FILTERS = {name: name for name in (*_SELF_NAMED, "day", "week", "month")} | {"from_source": "source"}
