"""Joins sightings of one response. The result does not depend on their order or grouping."""

from collections.abc import Mapping
from zlib import crc32

from msgspec.structs import replace

from agent_cost.facts import Response, Stream

# Besides these, a witness is a positive digest of what no sighting of a response should change.
SILENT, CONFLICT, EXCUSED = 0, -1, -2


def witness(model: str, fresh: int, read: int, written: int) -> int:
    """Digests the model and the prompt. A copy with zeroed counts says nothing."""
    prompt = fresh + 1009 * read + 1_000_003 * written
    return prompt and prompt + crc32(model.encode())


def merged(one: Response, other: Response, streams: Mapping[int, Stream]) -> Response:
    """Takes the usage whole from one sighting, since per-field maxima would mix models after a fallback."""
    usage = max(one, other, key=_fullness)
    owner = min(one, other, key=lambda seen: (seen.time, seen.claim, streams[seen.stream]))
    return replace(
        usage,
        time=owner.time,
        claim=owner.claim,
        stream=owner.stream,
        witness=_agreement(one.witness, other.witness),
    )


def _fullness(seen: Response) -> tuple[object, ...]:
    counts = seen.counts
    return seen.rank, seen.finished, sum(counts), counts, seen.tariff


def _agreement(one: int, other: int) -> int:
    if one > 0 and other > 0:
        return one if one == other else CONFLICT
    return min(one, other) or max(one, other)
