"""Recognises commits in the shell commands that agents run."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from agent_cost.facts import CommitCall

MAX_SUBJECT = 500

_GIT_COMMIT = re.compile(
    r"""\bgit(?:\.exe)?(?:\s+(?:-[Cc]\s+(?:"[^"]*"|'[^']*'|[^\s"'])++|--[\w-]+(?:=\S+)?)){0,12}\s+commit(?![\w-])"""
    r"(?![^;&|\n\"']{0,200}--(?:dry-run|help))"
)
_SUMMARY = re.compile(r"^\[(detached HEAD|\S{1,255})(?: \([^)\n]{1,40}\))? ([0-9a-f]{7,64})\] (.*)$", re.MULTILINE)


def runs_commit(command: str) -> bool:
    return "commit" in command and _GIT_COMMIT.search(command) is not None


def finished_calls(call: CommitCall, time: int, output: str, failed: bool) -> Iterator[CommitCall]:
    """The call with its result: once for each commit that git announced, or once if it was quiet."""
    summaries = _SUMMARY.findall(output)
    if not summaries:
        yield replace(call, finished=time, failed=failed)
    for index, (branch, sha, subject) in enumerate(summaries):
        yield replace(
            call,
            key=f"{call.key}/{index}" if index else call.key,
            finished=time,
            sha=sha,
            branch="" if branch == "detached HEAD" else branch,
            subject=subject.rstrip()[:MAX_SUBJECT],
        )
