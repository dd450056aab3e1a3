import os
import time

import pytest

from tests.support.repos import Repo
from tests.support.world import World


@pytest.fixture
def world(tmp_path, monkeypatch):
    made = World(tmp_path)
    for name in os.environ.keys() - {"PATH", "SYSTEMROOT", "REQUIRE_TOOLS", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in made.env.items():
        monkeypatch.setenv(name, value)
    if hasattr(time, "tzset"):
        time.tzset()
    return made


@pytest.fixture
def repo(world):
    return Repo(world.folder / "shop")


def pytest_addoption(parser):
    parser.addoption("--regenerate", action="store_true", help="rewrite the golden files")
