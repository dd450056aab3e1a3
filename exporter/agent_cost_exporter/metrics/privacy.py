"""Drops or hashes users' names before they leave the machine."""

import hmac
import os
from collections.abc import Mapping
from functools import lru_cache

from agent_cost.attribution.projects import OTHER
from agent_cost.attribution.tasks import RESERVED
from agent_cost.ledger import Ledger
from agent_cost_exporter.settings import Settings


class Privacy:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._dropped, self._hashed = _with_branch(settings.drop_label), _with_branch(settings.hash_label)
        # Names such as T08 are easy to guess, so an unkeyed hash would hide nothing.
        self._key = (settings.hash_key or _ledger_key(ledger) if self._hashed else "").encode()
        self._hash = lru_cache(maxsize=4096)(
            lambda name: hmac.digest(self._key, name.encode(), "sha256").hex()[:16]
        )

    def shown(self, labels: Mapping[str, str]) -> dict[str, str]:
        return {
            name: self._hash(value) if name in self._hashed and value not in (OTHER, *RESERVED) else value
            for name, value in labels.items()
            if name not in self._dropped
        }

    def withholds(self, labels: Mapping[str, str]) -> bool:
        """Whether a series is told from others by a label that is dropped."""
        return any(labels.get(name) for name in self._dropped)


def _with_branch(names: tuple[str, ...]) -> set[str]:
    """Branches are named after tasks."""
    return {*names, "branch"} if "task" in names else set(names)


def _ledger_key(ledger: Ledger) -> str:
    with ledger.writing():
        ledger.remember("hash_key", key := str(ledger.recall("hash_key") or os.urandom(16).hex()))
    return key
