"""The subscription's rate limits, which ride on `token_count` events."""

from collections.abc import Iterator
from datetime import datetime

from agent_cost.facts import RateLimit
from agent_cost.readers.codex import NAME
from agent_cost.readers.codex.records import RateLimits, Window
from agent_cost.times import SECOND, instant


def windows(limits: RateLimits, time: int) -> Iterator[RateLimit]:
    """A window is known by its length, since a plan may put its weekly window in either place."""
    for window in (limits.primary, limits.secondary):
        if window and window.window_minutes and window.used_percent is not None:
            name = limits.limit_id or NAME
            yield RateLimit(
                NAME, name, window.window_minutes, time, window.used_percent, _resets(window, time)
            )


def _resets(window: Window, time: int) -> int | None:
    if isinstance(window.resets_at, datetime):
        return instant(window.resets_at)
    if window.resets_at is not None:
        return window.resets_at * SECOND
    return None if window.resets_in_seconds is None else time + window.resets_in_seconds * SECOND
