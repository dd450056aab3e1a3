"""Programs that some tests need, and that a developer's machine may lack."""

import os
import shutil
import socket
import time

import pytest


def require(program):
    """The program's path. Where it is missing the test is skipped, or fails under CI."""
    if path := shutil.which(program):
        return path
    stop = pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip
    return stop(f"{program} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    """Waits for another process. Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.02)
    return value
