"""One module for each agent. A module placed here is found by its name, with nothing to register."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Protocol, cast

from agent_cost.batch import Batch
from agent_cost.facts import Cursor


class Reader(Protocol):
    """What a reader module defines."""

    NAME: str  # The `agent` label.
    VENDORS: tuple[str, ...]  # Whose models it usually runs. Their series start at zero.
    FOLDERS: Mapping[str, bool]  # The folders under a root that hold its files, and whether to descend.
    SIGNS: tuple[str, ...]  # Globs that identify a folder given to `--source` with no agent.

    def roots(self, home: Path, env: Mapping[str, str]) -> Iterable[Path]:
        """The agent's own folders on this machine, whether or not they exist."""

    def wants(self, path: str) -> bool:
        """Whether a file is to be read, by its path alone."""

    def read(self, path: str, source: str, cursor: Cursor, batch: Batch) -> Cursor:
        """Adds what is new since `cursor` to the batch. Reading anything twice must be harmless.

        The cursor given is blank for a new file. The one returned carries the file's stamp from
        before the read. An `OSError` marks the file unreadable until it next changes.
        """


@cache
def readers() -> dict[str, Reader]:
    modules = (cast(Reader, import_module(f"{__name__}.{found.name}")) for found in iter_modules(__path__))
    return {module.NAME: module for module in modules}
