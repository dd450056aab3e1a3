"""The reconstructed audit, through the product's ordinary path."""

import json
import subprocess
from collections import Counter, defaultdict

import pytest

from fixtures.reference.build import PROJECT, build
from fixtures.reference.figures import PIN


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("reference")
    build(home)
    return home


def pinned_responses(home, pattern):
    """Each response's lines up to the pin, read without the product."""
    responses = defaultdict(list)
    for path in (home / ".claude" / "projects").glob(pattern):
        for record in map(json.loads, path.read_bytes().splitlines()):
            if record["type"] == "assistant" and record["timestamp"] <= PIN:
                responses[record["message"]["id"]].append(record["message"])
    return list(responses.values())


def test_the_main_transcript_has_the_audited_shape(home):
    responses = pinned_responses(home, "*/*.jsonl")
    assert Counter(lines[0]["model"] for lines in responses) == {
        "claude-opus-5": 206,
        "claude-fable-5": 118,
        "claude-sonnet-5": 14,
        "<synthetic>": 1,
    }
    lengths = [len(lines) for lines in responses]
    assert (min(lengths), max(lengths), round(sum(lengths) / 339, 1)) == (1, 6, 1.9)


def test_the_subagent_has_running_counts_whose_first_lines_give_66_cents(home):
    first = [lines[0]["usage"] for lines in pinned_responses(home, "*/*/subagents/*.jsonl")]
    rates = {"input": 10, "output": 50, "cache_read_input": 1, "cache_creation_input": 12.5}
    dollars = sum(usage[f"{name}_tokens"] * rate for usage in first for name, rate in rates.items()) / 1e6
    assert (len(first), round(dollars, 2)) == (7, 0.66)


def test_the_history_has_33_commits_at_mixed_offsets_of_which_14_name_a_task(home):
    log = subprocess.check_output(["git", "log", "--format=%ci %s"], cwd=home / PROJECT, text=True)
    commits = [line.split() for line in log.splitlines()]
    assert Counter(commit[2] for commit in commits) == {"+0200": 30, "+0000": 2, "-0400": 1}
    assert sum(commit[3].startswith("T") for commit in commits) == 14
