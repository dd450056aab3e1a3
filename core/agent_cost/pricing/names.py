"""Resolves the spellings of a model. What is left of a cloud's wrapping must match a name exactly."""

import re
from collections.abc import Sequence

from msgspec import Struct

from agent_cost.pricing.rows import Rate
from agent_cost.pricing.sheet import Sheet

_BEDROCK = r"(?:arn:aws[^/]*/)?(?:([a-z-]+)\.)?anthropic\.(.+?)(?:-v\d(?::\d)?)?"
_VERTEX = r"(.+)@(\d{8}|default)"
_ENDPOINTS = {"us", "eu", "apac", "jp", "au"}


class Spelling(Struct, frozen=True):
    """A canonical model, and what the way it was written says of its billing."""

    model: str
    provider: str = ""
    mode: str = ""


class Names:
    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.vendors: dict[str, str] = {}  # By canonical model. Empty where an overlay names none.
        self._aliases: dict[str, Spelling] = {}
        for sheet in sheets:
            self._add_models(sheet)
            for alias, target in sheet.aliases.items():
                if not (spelling := self.resolve(target)):
                    raise sheet.refusal(f"alias {alias!r}", f"no sheet has a rate for {target!r}")
                self._aliases[alias] = spelling
        for sheet in sheets:
            self._check(sheet)

    def resolve(self, name: str) -> Spelling | None:
        bare = name.removesuffix("[1m]")
        return self._exact(name) or self._exact(bare) or self._hosted(bare)

    def _exact(self, name: str) -> Spelling | None:
        return self._aliases.get(name) or (Spelling(name) if name in self.vendors else None)

    def _hosted(self, name: str) -> Spelling | None:
        if "anthropic." in name and (bedrock := re.fullmatch(_BEDROCK, name)):
            place, known = bedrock[1] or "global", self._exact(bedrock[2])
            mode = "" if place == "global" else f"{'regional' if place in _ENDPOINTS else place}-endpoint"
            return known and Spelling(known.model, "amazon-bedrock", mode)
        if "@" in name and (vertex := re.fullmatch(_VERTEX, name)):
            known = self._exact(f"{vertex[1]}-{vertex[2]}".removesuffix("-default"))
            return known and Spelling(known.model, "google-vertex")
        return None

    def _add_models(self, sheet: Sheet) -> None:
        for row in sheet.rows.values():
            if isinstance(row, Rate):
                for model in row.models:
                    if not self._meant(model):
                        self.vendors[model] = row.vendor

    def _meant(self, name: str) -> Spelling | None:
        """A known name with a slip in its case or spacing is not taken for a new model."""
        return self.resolve(name) or self.resolve(name.strip().lower())

    def _check(self, sheet: Sheet) -> None:
        """A row that could never apply is a slip that would leave the user's figures silently wrong."""
        vendors = set(self.vendors.values())
        for label, row in sheet.rows.items():
            if row.vendor and row.vendor not in vendors:
                raise sheet.refusal(label, f"`vendor` must be one of {', '.join(sorted(vendors - {''}))}")
            for model in row.models:
                if model not in self.vendors:
                    known = self._meant(model)
                    cause = f"is a spelling of {known.model!r}; write that" if known else "has no rate"
                    raise sheet.refusal(label, f"{model!r} {cause}")
                if row.vendor and row.vendor != self.vendors[model]:
                    raise sheet.refusal(label, f"{model!r} is not a model of {row.vendor!r}")
