import json
import re
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from machine import DEPLOY, Process, eventually, folder, replay, run

RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "monitoring/alerts.yaml").read_text())["groups"]
    for rule in group["rules"]
]
PANELS = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"].replace("$__rate_interval", "5m") for it in PANELS for target in it.get("targets", [])]


class Outside(BaseHTTPRequestHandler):
    """Takes OTLP metrics, and answers as a model judge, without which some metrics do not appear."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.pushed += request.get("resourceMetrics", [])
        message = {"role": "assistant", "content": json.dumps({"verdict": "safe", "steps": [], "reason": "Routine."})}
        usage = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}], "usage": usage}).encode())


def scrape():
    """Each metric's name, with the names of its labels."""
    metrics, opener = {}, urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for port in [9464, 9465]:
        with opener.open(f"http://127.0.0.1:{port}/metrics") as page:
            for name, labels in re.findall(r"^(callwarden_\w+)(\S*) ", page.read().decode(), re.MULTILINE):
                metrics.setdefault(name, set()).update(re.findall(r'(\w+)="', labels))
    return metrics


@pytest.fixture
def telemetry():
    """What both tiers serve and what they push, once a run has been decided and diagnosed."""
    outside = ThreadingHTTPServer(("127.0.0.1", 0), Outside)
    outside.pushed, url = [], f"http://127.0.0.1:{outside.server_port}/v1"
    threading.Thread(target=outside.serve_forever, daemon=True).start()
    judges = [{"name": "model", "url": url, "model": "model"}]
    settings = {
        "guard": {"metrics": {"listen": "127.0.0.1:9464"}},
        "analyzer": {"metrics": {"listen": "127.0.0.1:9465"}, "judges": judges, "sample": 1},
    }
    home = folder({"settings.yaml": json.dumps(settings)})
    env = {
        "CALLWARDEN_HOME": str(home),
        "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": f"{url}/metrics",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
    }
    with Process(["callwarden", "analyzer"], env) as analyzer:
        analyzer.wait_for("callwarden", "health")
        with Process(["callwarden", "guard"], env):
            eventually((home / "guard.sock").exists)
            replay([], env)
            last = {"callwarden_judge_votes_total", "callwarden_approvals_waiting", "callwarden_policy_refused"}
            eventually(lambda: last <= set(scrape()))
            scraped = scrape()
    outside.shutdown()
    return scraped, outside.pushed


def test_the_dashboards_queries_parse():
    rules = [{"record": f"query:{number}", "expr": query} for number, query in enumerate(QUERIES)]
    file = folder({"rules.yaml": json.dumps({"groups": [{"name": "dashboard", "rules": rules}]})}) / "rules.yaml"
    assert f"{len(QUERIES)} rules found" in run("promtool", "check", "rules", file)


def test_every_alert_has_a_case():
    cases = yaml.safe_load((DEPLOY / "monitoring/alerts.test.yaml").read_text())["tests"]
    assert {it["alertname"] for case in cases for it in case["alert_rule_test"]} == {it["alert"] for it in RULES}


def test_every_metric_and_label_in_a_query_is_in_a_real_scrape(telemetry):
    scraped, _ = telemetry
    for query in QUERIES + [rule["expr"] for rule in RULES]:
        names = set(re.findall(r"callwarden_\w+", query))
        assert names and names <= set(scraped), query
        labels = re.findall(r'(\w+)!?="', query) + re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        assert set(labels) <= {"instance"}.union(*(scraped[name] for name in names)), query


def test_pushed_metrics_get_the_scraped_names_under_opentelemetrys_rule_for_prometheus(telemetry):
    """The rule stands in for a collector, which neither Debian nor conda-forge has."""
    (scraped, pushed), names = telemetry, set()
    suffixes = {"gauge": [""], "sum": ["_total"], "histogram": ["_bucket", "_sum", "_count"]}
    for resource in pushed:
        assert "service.instance.id" in [it["key"] for it in resource["resource"]["attributes"]]
        for metric in (metric for scope in resource["scopeMetrics"] for metric in scope["metrics"]):
            (kind,) = set(metric) & set(suffixes)
            name = metric["name"].replace(".", "_") + {"": "", "s": "_seconds"}[metric.get("unit", "")]
            names |= {name + suffix for suffix in suffixes[kind]}
    assert names == set(scraped)
