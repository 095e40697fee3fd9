import json
import re
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import thresher
from thresher.home import Home
from thresher.runtime.status import ServiceStatus
from thresher.store.outbox import consumers

from support import servers
from support.project import SHOP_PAGES
from support.providers import Scrapfly, only_via
from support.scraping import scrape
from support.site import product

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy" / "prometheus"


def load(name):
    return YAML(typ="safe").load(PROMETHEUS / name)


def rules():
    return [rule for group in load("alerts.yml")["groups"] for rule in group["rules"]]


def dashboard():
    return json.loads((ROOT / "deploy/grafana/dashboards/thresher.json").read_text())


def targets():
    return [target for panel in dashboard()["panels"] for target in panel.get("targets", ())]


def promtool(*arguments, **options):
    command = [servers.need("promtool"), *arguments]
    ended = subprocess.run(command, cwd=PROMETHEUS, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr


@pytest.fixture
def scraped(project, site, monkeypatch):
    """Of a home in which everything has happened."""
    site["/"] = only_via("scrapfly", product("S1"))
    pages = {"product": {"record": SHOP_PAGES["product"]["record"]}}
    with Scrapfly().use(monkeypatch):
        thresher.run(project.source(site, fetch={"levels": ["http", "scrapfly"]}, pages=pages))
    with Home.find().open() as database, database.write() as conn:
        consumers.create(conn, "sink")
    return scrape(ServiceStatus("worker"))


@pytest.mark.services
def test_the_configuration_is_valid_and_the_rules_pass_their_tests():
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "alerts.test.yml")


def test_each_alert_is_tested_both_firing_and_quiet():
    cases = [case for test in load("alerts.test.yml")["tests"] for case in test["alert_rule_test"]]
    tested = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert tested == {(rule["alert"], fires) for rule in rules() for fires in (True, False)}


@pytest.mark.services
def test_the_dashboards_queries_are_promql(tmp_path):
    queries = [target["expr"].replace("$__rate_interval", "1m") for target in targets()]
    records = [{"record": f"query:{n}", "expr": query} for n, query in enumerate(queries)]
    path = tmp_path / "queries.yml"
    path.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": records}]}))
    promtool("check", "rules", path)


def test_every_metric_and_label_that_is_named_is_served(scraped):
    served = {sample.name: {*sample.labels, "instance", "job"} for sample in scraped.samples}
    queries = [
        f"{query['expr']} {query.get('legendFormat', '')}" for query in (*targets(), *rules())
    ]
    queries.append(dashboard()["templating"]["list"][-1]["query"])
    for query in queries:
        names = re.findall(r"\bthresher_\w+", query)
        assert names or query.startswith("up{")
        assert [name for name in names if name not in served] == []
        grouped = ", ".join(re.findall(r"\b(?:by|without) \((.*?)\)", query))
        labels = re.findall(r"\w+", grouped) + re.findall(r'(\w+)(?:=~?"|}})', query)
        assert set(labels) <= {"job"}.union(*(served[name] for name in names)), query


@pytest.mark.services
def test_what_is_served_passes_promtool_and_is_in_the_manual(scraped):
    promtool("check", "metrics", input=scraped.text)
    page = (ROOT / "docs/reference/events.md").read_text()
    names = re.findall(r"^# TYPE thresher_(\w+)", scraped.text, re.MULTILINE)
    names += [rule["alert"] for rule in rules()]
    assert [name for name in names if f"`{name}`" not in page] == []
