import re
import socket
import subprocess
import sys

from support.project import json_lines, wait_until
from support.scraping import Scrape, get, health

NOISY = r"""
import logging, os, subprocess, sys, warnings
from thresher.cli.service import service

with service("worker", "off", True):
    about = {"source": "shop", "run": 3}
    logging.getLogger("thresher.worker").info("a\nb \x1b \udcff", extra=about)
    logging.getLogger("library").warning("careful")
    print("printed 100%s", file=sys.stderr)
    os.write(2, b"\xff bytes\n")
    subprocess.run([sys.executable, "-c", "import sys; sys.exit('from a child')"])
    1 / 0
"""


def test_a_scheduler_serves_its_runs_and_logs_json(project, site, monkeypatch):
    site.stock(2)
    monkeypatch.setenv("THRESHER_METRICS", "127.0.0.1:0")
    monkeypatch.setenv("THRESHER_LOG_FORMAT", "json")
    process = project.start("scheduler", project.source(site, schedule="1h"))
    [first] = json_lines(process.stderr.readline())
    url = re.search(r"http://\S+", first["message"])[0]
    wait_until(lambda: Scrape(get(url, "/metrics")[1])("records_total") == 2)
    found = Scrape(get(url, "/metrics")[1])
    assert found("scheduler_ticks_total") > 0 and found("schedulers") == 1
    assert (health(url)[0], health(url)[1]["role"]) == (200, "scheduler")
    process.terminate()
    lines = json_lines(process.stderr.read())
    assert process.wait() == 0
    assert all(line.keys() >= {"time", "level", "logger", "message"} for line in lines)
    for words in ("Added shop", "ended ok", "scheduler stopped"):
        assert any(words in line["message"] for line in lines)


def test_all_that_reaches_stderr_is_json(project):
    program = f"import typer\ntry: exec({NOISY!r})\nexcept typer.Exit as end: exit(end.exit_code)"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode == 1
    lines = {line["message"]: line for line in json_lines(ended.stderr)}
    own = lines["a\nb \x1b \udcff"]
    assert (own["source"], own["run"], own["level"]) == ("shop", 3, "info")
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", own["time"])
    assert (lines["careful"]["logger"], "source" in lines["careful"]) == ("library", False)
    assert lines.keys() >= {"printed 100%s", "\ufffd bytes", "from a child"}
    assert any("ZeroDivisionError" in line.get("exception", "") for line in lines.values())


def test_what_stops_a_service_is_said_in_its_logs_format(project, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = project.cli("scheduler", "--metrics", taken.getsockname()[1], code=1).stderr
    assert "Address already in use" in said and "--metrics" in said
    [line] = json_lines(project.cli("scheduler", "--metrics", "x", "--json-logs", code=2).stderr)
    assert line["level"] == "error" and "--metrics cannot be" in line["message"]
    monkeypatch.setenv("THRESHER_LOG_FORMAT", "xml")
    assert "Give json or text" in project.cli("scheduler", "--metrics", "off", code=2).stderr
