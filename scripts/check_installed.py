"""Checks an installed copy: run it with the Python that it was installed into."""

import json
import re
import shutil
import subprocess
import sysconfig
import tempfile
import urllib.request
from importlib.metadata import files
from pathlib import Path

CASE = Path(__file__).parents[1] / "fixtures/claude/fork-and-hidden-calls"
DOLLARS = 0.11277

shipped = {path.parts[0] for path in files("agent-cost-exporter")}
assert not shipped & {"core", "exporter", "prices", "dashboards", "tests"}, shipped
assert any(path.name == "spend.json" for path in files("agent-cost-exporter"))

with tempfile.TemporaryDirectory() as scratch:
    home = shutil.copytree(CASE / "home", f"{scratch}/home")
    command = [Path(sysconfig.get_path("scripts"), "agent-cost"), "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        command, cwd=scratch, env={"HOME": home}, stderr=subprocess.PIPE, text=True
    ) as daemon:
        try:
            url = re.search(r"http://\S+", daemon.stderr.readline())[0]
            assert "Ready.\n" in daemon.stderr
            metrics, page, chart, proof = (
                urllib.request.urlopen(url + path, timeout=30).read().decode()
                for path in (
                    "/metrics",
                    "/?since=",
                    "/static/page.js",
                    f"/reconcile?pin=now&expect={DOLLARS}",
                )
            )
        finally:
            daemon.terminate()
            daemon.communicate()

exported = sum(map(float, re.findall(r"^agent_cost_usd_total\{.* (\S+)$", metrics, re.MULTILINE)))
assert (round(exported, 9), "$0.11" in page, bool(chart), json.loads(proof)["ok"]) == (
    DOLLARS,
    True,
    True,
    True,
)
assert daemon.returncode == 0
print(f"The installed daemon exported and proved ${DOLLARS}.")
