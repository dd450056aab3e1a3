"""Settings come from flags, else `AGENT_COST_*` variables, else a TOML file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import platformdirs
import tomli
from msgspec import Meta, Struct, field

from agent_cost import sources
from agent_cost.attribution.tasks import TaskRules
from agent_cost.errors import UserError
from agent_cost.ledger import Ledger
from agent_cost.pricing import PriceBook, load_prices
from agent_cost.readonly.files import writable
from agent_cost.sources import Source

APP = "agent-cost"
PREFIX = "AGENT_COST_"
MAX_CONFIG = 2**22

PrivateLabel = Literal["project", "session", "task"]

# What separates the values of a repeatable setting in its variable.
_SEPARATORS = {
    "source": os.pathsep,
    "prices": os.pathsep,
    "task_pattern": "\n",
    "allow_host": ",",
    "drop_label": ",",
    "hash_label": ",",
}
_TRUTH = {"yes": True, "on": True, "no": False, "off": False}


class Assignments(Struct, frozen=True, forbid_unknown_fields=True):
    commits: dict[str, str] = field(default_factory=dict)
    sessions: dict[str, str] = field(default_factory=dict)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """Each field is named after its flag."""

    state_dir: str = ""
    source: tuple[str, ...] = ()
    prices: tuple[str, ...] = ()
    strict_prices: bool = False
    task_pattern: tuple[str, ...] = ()
    tasks: Assignments = field(default_factory=Assignments)
    timezone: str = ""
    listen: str = "127.0.0.1:19464"
    token: str = ""
    token_file: str = ""
    allow_host: tuple[str, ...] = ()
    series_budget: Annotated[int, Meta(ge=1, le=1_000_000)] = 5000
    drop_label: tuple[PrivateLabel, ...] = ()
    hash_label: tuple[PrivateLabel, ...] = ()
    hash_key: str = ""
    synthetic: bool = False  # Set by the demo, which marks its page and metrics so.

    @property
    def state_path(self) -> Path:
        return (
            Path(self.state_dir).expanduser() if self.state_dir else platformdirs.user_state_path(APP, False)
        )

    def sources(self) -> list[Source]:
        return sources.named(self.source) if self.source else sources.discover(Path.home(), os.environ)

    def price_book(self) -> PriceBook:
        return load_prices([Path(sheet).expanduser() for sheet in self.prices], self.strict_prices)

    def task_rules(self) -> TaskRules:
        return TaskRules(self.task_pattern, self.tasks.commits, self.tasks.sessions)

    def writable(self, path: Path) -> Path:
        """Returns `path` unless it is inside an agent's folder, whether or not that one is being read."""
        everyone = (*sources.named(self.source), *sources.discover(Path.home(), os.environ))
        return writable(path, [source.root for source in everyone])

    def open_ledger(self) -> Ledger:
        return Ledger(self.writable(self.state_path))


def load_settings(flags: Mapping[str, Any], env: Mapping[str, str] = os.environ) -> Settings:
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    named = given.pop("config", None) or env.get(f"{PREFIX}CONFIG")
    path = Path(named).expanduser() if named else default_config()
    values = _checked(_from_file(path), str(path)) if named or path.exists() else {}
    for name in set(Settings.__struct_fields__) - {"tasks", "synthetic"}:
        if text := env.get(variable := PREFIX + name.upper()):
            values |= _checked({name: _from_variable(name, text)}, variable)
    return msgspec.convert(values | _checked(given, "Bad flag"), Settings, strict=False)


def default_config() -> Path:
    return platformdirs.user_config_path(APP, False) / "config.toml"


def _from_variable(name: str, text: str) -> object:
    if name in _SEPARATORS:
        return [part.strip() for part in text.split(_SEPARATORS[name]) if part.strip()]
    return _TRUTH.get(text.lower(), text) if name == "strict_prices" else text


def _from_file(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG + 1)
        if len(text) > MAX_CONFIG:
            raise ValueError(f"longer than the limit of {MAX_CONFIG:,} characters")
        values = {key.lower().replace("-", "_"): value for key, value in tomli.loads(text).items()}
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', error)}") from error
    for name in values.keys() & _SEPARATORS.keys():
        values[name] = [values[name]] if isinstance(values[name], str) else values[name]
    _checked(values, str(path))
    # A path in the file means the same wherever the command is run.
    for name in values.keys() & {"state_dir", "token_file"}:
        values[name] = _beside(path, values[name])
    if "prices" in values:
        values["prices"] = [_beside(path, sheet) for sheet in values["prices"]]
    if "source" in values:
        specs = map(sources.split, values["source"])
        values["source"] = [f"{agent}=" * bool(agent) + _beside(path, folder) for agent, folder in specs]
    return values


def _beside(config: Path, name: str) -> str:
    return name and str(config.absolute().parent / Path(name).expanduser())


def _checked(values: dict[str, Any], origin: str) -> dict[str, Any]:
    try:
        msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{origin}: {str(error).replace('$.', '')}") from error
    return values
