import re
import subprocess

import pytest
import yaml

from tests.support.processes import ROOT, program

FOLDER = ROOT / "deploy/prometheus"
GROUPS = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
ALERTS = {rule["alert"]: rule for group in GROUPS for rule in group["rules"] if "alert" in rule}
UNIT_TESTS = sorted(FOLDER.glob("tests/*.yml"))


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.system
def test_promtool_accepts_the_configuration_and_the_rules():
    promtool("check", "config", "--lint-fatal", FOLDER / "prometheus.yml")


@pytest.mark.parametrize("path", UNIT_TESTS, ids=lambda path: path.stem)
@pytest.mark.system
def test_the_rules_pass_their_unit_tests(path):
    promtool("test", "rules", path)


def test_every_alert_is_tested_both_firing_and_silent():
    tests = [test for path in UNIT_TESTS for test in yaml.safe_load(path.read_text())["tests"]]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    assert {check["alertname"] for check in checks if check["exp_alerts"]} == ALERTS.keys()
    assert {check["alertname"] for check in checks if not check["exp_alerts"]} == ALERTS.keys()


def test_every_alert_points_to_its_own_runbook_entry():
    entries = re.findall(
        r"^### (\w+)$", (ROOT / "docs/guides/monitoring.md").read_text(), re.MULTILINE
    )
    assert entries == list(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/guides/monitoring.md#{name.lower()}"
