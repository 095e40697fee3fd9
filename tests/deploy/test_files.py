"""The deployment's files, as far as they can be judged with no Docker engine."""

import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]


def test_compose_reads_the_file_and_keeps_to_loopback(checkout):
    (checkout.deploy / "sources.env").write_text("SHOP_TOKEN=abc\n")
    services = checkout.services(WORKERS=5, WORKER_FLAGS="--kinds crawl,scrape")
    for name, service in services.items():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        assert "healthcheck" in service or service["restart"] == "no", name
        assert "build" in service or re.search(r":\D*\d+\.?\d", service["image"]), name
        bound = [one["source"] for one in service["volumes"] if one["type"] == "bind"]
        assert all(Path(folder).is_dir() for folder in bound), name
    worker = services["worker"]
    assert worker["deploy"]["replicas"] == 5 and worker["command"][-1] == "crawl,scrape"
    assert worker["environment"]["SHOP_TOKEN"] == "abc"
    drain = worker["command"][worker["command"].index("--drain") + 1]
    assert int(worker["stop_grace_period"].removesuffix("s")) > int(drain.removesuffix("s"))
    assert services["grafana"]["profiles"] == services["prometheus"]["profiles"] == ["monitoring"]


def test_no_password_has_a_default(checkout):
    for missing in checkout.secrets:
        checkout.fill_in(**{k: v for k, v in checkout.secrets.items() if k != missing})
        refused = checkout.config("--quiet")
        assert refused.returncode and missing in refused.stderr


def test_the_image_is_built_from_files_that_reach_the_builder():
    dockerfile = (ROOT / "deploy" / "Dockerfile").read_text()
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    copied = " ".join(re.findall(r"^COPY (?!--from)(.*) \S+$", dockerfile, re.M)).split()
    assert sorted(copied) == sorted(let_in) and all((ROOT / name).exists() for name in copied)
    assert re.findall(r"^USER (.*)", dockerfile, re.M) == ["10001:10001"]


@pytest.mark.parametrize("answer", ["", "y\n", "yes\n"])
def test_a_reset_asks_first(checkout, answer):
    assert ".env.example" in checkout.run("make", "infra-up", "COMPOSE=echo").stderr
    checkout.fill_in()
    made = checkout.run("make", "--silent", "infra-reset", "COMPOSE=echo", input=answer)
    assert ("down --volumes" in made.stdout) == (made.returncode == 0) == (answer == "yes\n")


def test_the_runbook_has_a_heading_for_each_alert():
    groups = YAML(typ="safe").load(ROOT / "deploy" / "prometheus" / "alerts.yml")["groups"]
    headings = re.findall(r"^### (\w+)$", (ROOT / "docs/guides/monitoring.md").read_text(), re.M)
    assert sorted(headings) == sorted(rule["alert"] for one in groups for rule in one["rules"])
