"""The official conformance suite: whatever passes against a server must pass through the proxy."""

import json
import re
import subprocess

import pytest


def run(url, version, folder):
    """Returns the checks that passed, and each scenario's failures."""
    command = ["conformance", "server", "--url", url, "--suite", "all", "--spec-version", version, "-o", folder]
    subprocess.run(command, capture_output=True, check=False)
    checks, scenarios = set(), {}
    for report in folder.glob("*/checks.json"):
        scenario = re.sub(r"-\d{4}-\d\d-\d\dT.*", "", report.parent.name)
        results = json.loads(report.read_text())
        checks |= {(scenario, check["id"]) for check in results if check["status"] == "SUCCESS"}
        scenarios[scenario] = [check.get("errorMessage") for check in results if check["status"] == "FAILURE"]
    return checks, scenarios


@pytest.mark.parametrize(("version", "least"), [("2025-11-25", 31), ("2026-07-28", 39)])
def test_the_proxy_fails_nothing_that_the_server_passes(home, version, least):
    url = home.serve("conformance_server.py")
    direct_checks, direct = run(url, version, home.path / "direct")
    proxied_checks, proxied = run(home.listen(url), version, home.path / "proxied")
    passing = [scenario for scenario, failures in direct.items() if not failures]
    print(f"{version}: {len(passing)} of {len(direct)} scenarios and {len(direct_checks)} checks pass directly")
    # The server lacks the tools for the others. If it failed many, the comparison would say little.
    assert len(passing) >= least, direct
    assert {scenario: proxied[scenario] for scenario in passing if proxied[scenario]} == {}
    assert direct_checks - proxied_checks == set()
