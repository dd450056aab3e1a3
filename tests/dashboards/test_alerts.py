"""The shipped rules under promtool. test_stack.py has a real runaway reach a real Alertmanager."""

import subprocess

import pytest
import yaml

from tests.support.grafana import DASHBOARDS
from tests.support.tools import require
from tests.support.world import ROOT

CASES = sorted(DASHBOARDS.glob("rules/tests/*.yml"))
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load((DASHBOARDS / "rules/alerts.yml").read_text())["groups"]
    for rule in group["rules"]
}


@pytest.mark.parametrize("cases", CASES, ids=lambda path: path.stem)
def test_the_rules_pass_promtool(cases):
    done = subprocess.run([require("promtool"), "test", "rules", cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_is_shown_firing():
    tests = [test for path in CASES for test in yaml.safe_load(path.read_text())["tests"]]
    checks = [check for test in tests for check in test.get("alert_rule_test", ())]
    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == ALERTS.keys()


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_has_a_severity_and_a_runbook_entry(name):
    assert ALERTS[name]["labels"]["severity"] in ("critical", "warning", "info")
    assert f"\n### {name}\n" in (ROOT / "docs/alerts.md").read_text(encoding="utf-8")
