"""Which folders are read, and by which reader."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from agent_cost.errors import UserError
from agent_cost.readers import readers
from agent_cost.readonly.files import printable, walk

# A folder that no reader recognises is taken for loose transcripts of this agent.
DEFAULT_AGENT = "claude"


class Source(Struct, frozen=True):
    agent: str
    root: Path
    named: bool = False  # By the user, who may have named the transcripts' own folder and not the root.

    @property
    def label(self) -> str:
        return printable(str(self.root))

    def folders(self) -> dict[str, bool]:
        """The folders that hold the agent's files now, and whether to descend into each."""
        usual = {str(self.root / name): deep for name, deep in readers()[self.agent].FOLDERS.items()}
        present = {folder: deep for folder, deep in usual.items() if os.path.isdir(folder)}
        return {str(self.root): True} if self.named and not present and self.root.is_dir() else present

    def files(self, unreadable: Callable[[str, OSError], None]) -> Iterator[str]:
        for folder, deep in self.folders().items():
            yield from filter(readers()[self.agent].wants, walk(folder, unreadable, deep))


def discover(home: Path, env: Mapping[str, str]) -> list[Source]:
    """Every agent's default folders, whether or not they exist."""
    found = (
        Source(name, Path(os.path.abspath(root)))
        for name, reader in readers().items()
        for root in reader.roots(home, env)
    )
    return list({(source.agent, os.path.realpath(source.root)): source for source in found}.values())


def named(specs: Sequence[str]) -> list[Source]:
    """The sources that `[AGENT=]DIR` arguments mean."""
    return list(dict.fromkeys(source for spec in specs for source in _named(spec)))


def split(spec: str) -> tuple[str, str]:
    """The agent, which may be empty, and the folder."""
    agent, separator, folder = spec.partition("=")
    return (agent, folder) if separator and agent.replace("-", "").isalnum() else ("", spec)


def _named(spec: str) -> list[Source]:
    agent, folder = split(spec)
    if not folder:
        raise UserError(f"--source {spec}: no folder is given")
    root, agent = Path(os.path.abspath(os.path.expanduser(folder))), agent.lower()
    if root.is_file():
        raise UserError(f"--source {spec}: this is a file; name the folder that holds it")
    if agent:
        if agent not in readers():
            raise UserError(f"--source {spec}: unknown agent {agent!r}; choose from {', '.join(readers())}")
        return [Source(agent, root, named=True)]
    if at_home := [source for source in discover(root, {}) if source.folders()]:
        return at_home
    recognised = [
        name for name, reader in readers().items() if any(any(root.glob(sign)) for sign in reader.SIGNS)
    ]
    return [Source(name, root, named=True) for name in recognised or [DEFAULT_AGENT]]
