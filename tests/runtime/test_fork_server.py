"""A child of the fork server behaves as one that its caller had started at that moment."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest

import thresher
from thresher.runtime import processes
from thresher.runtime.processes import Process

from support.forked import Forked
from support.project import is_over, wait_until

REPORTER = """\
import os

def parse(page):
    os.umask(umask := os.umask(0))
    yield {"id": "1", "seen": f"{os.environ.get('COLOUR')} {os.getcwd()} {umask:o}"}
"""
# A program of a user's, whose fork server is a new interpreter with only thresher in it.
PROGRAM = """\
import json, os, psutil, sys, thresher

def seen():
    assert thresher.run(source, force=True).succeeded
    return next(thresher.records(source))["seen"]

os.environ["THRESHER_HOME"] = os.path.abspath(".thresher")
source = thresher.load("shop.yaml")
os.umask(0o22)
reports = [seen()]
[server] = psutil.Process().children()
threads, files = server.num_threads(), server.open_files()
os.environ["COLOUR"] = "red"
os.chdir("inner")
reports.append(seen())
is_kept = psutil.Process().children() == [server]
os.umask(0o77)
reports.append(seen())
print(json.dumps([reports, threads, files, is_kept]), flush=True)
sys.stdin.read()
"""
PARSER = """\
def parse(page):
    print("from the parser")
    yield {"id": "1"}
"""


def evaluate(expression):
    return Process(partial(eval, expression, {}))


def test_a_program_keeps_one_safe_server_whose_children_follow_its_changes(project, site):
    site["/"] = lambda request: f"<p>{len(site.paths)}"
    record = {"key": "id", "fields": {"id": {}, "seen": {}}}
    project.source(site, pages={"only": {"parser": "reporter:parse", "record": record}})
    Path("reporter.py").write_text(REPORTER)
    Path("inner").mkdir()
    with psutil.Popen([sys.executable, "-c", PROGRAM], stdin=PIPE, stdout=PIPE) as program:
        reports, threads, files, is_kept = json.loads(program.stdout.readline())
        servers = program.children()
    here = project.folder.resolve()
    assert reports == [f"None {here} 22", f"red {here}/inner 22", f"red {here}/inner 77"]
    assert (threads, files, is_kept) == (1, [], True)
    assert servers
    wait_until(lambda: all(map(is_over, servers)))


def test_threads_run_sources_at_once(project, new_site):
    sites = {f"shop{count}": new_site() for count in range(1, 5)}
    for count, site in enumerate(sites.values(), 1):
        site.stock(count)
    sources = [project.source(site, name) for name, site in sites.items()]
    with ThreadPoolExecutor(len(sources)) as threads:
        summaries = list(threads.map(thresher.run, sources))
    assert [summary.records.created for summary in summaries] == [1, 2, 3, 4]
    assert [len(project.prices(name)) for name in sites] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("expression", "code"),
    [("0", 0), ("7", 7), ("1 / 0", 1), ("__import__('signal').raise_signal(9)", -9)],
)
def test_the_exit_code_is_the_childs(expression, code, capfd):
    child = evaluate(expression)
    assert (child.wait(), child.poll()) == (code, code)
    assert ("ZeroDivisionError" in capfd.readouterr().err) == (code == 1)


def test_what_a_child_prints_goes_to_the_callers_stderr(capfd):
    assert evaluate("print('from the child') or 0").wait() == 0
    assert tuple(capfd.readouterr()) == ("", "from the child\n")


def test_a_dead_server_takes_its_children_and_is_replaced():
    sleeper = evaluate("__import__('time').sleep(120)")
    (process := psutil.Process(sleeper.pid)).parent().kill()
    assert sleeper.wait() == -signal.SIGKILL
    assert is_over(process)
    assert evaluate("7").wait() == 7


def test_a_start_gives_up_only_at_the_fifth_dead_server(tmp_path, monkeypatch):
    """Of nine that are killed as they start, five go to one start and four to the next."""
    deaths = tmp_path / "deaths"
    deaths.mkdir()
    (tmp_path / "dying.py").write_text(
        "import os\n"
        f"if (count := len(os.listdir({str(deaths)!r}))) < 9:\n"
        f"    os.mkdir(os.path.join({str(deaths)!r}, str(count)))\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(processes, "PRELOADED", ["dying", *processes.PRELOADED])
    processes.stop_server()
    with pytest.raises(OSError, match="the fork server died"):
        evaluate("7")
    assert len(list(deaths.iterdir())) == 5
    assert evaluate("7").wait() == 7


@pytest.mark.parametrize("how", ["SIGTERM", "the program's exit"])
def test_a_server_that_is_stopped_ends_with_its_last_child(how):
    sleeper = evaluate("__import__('time').sleep(120)")
    server = psutil.Process(sleeper.pid).parent()
    (server.terminate if how == "SIGTERM" else processes.stop_server)()
    wait_until(lambda: not processes._server.is_usable())
    assert (sleeper.poll(), is_over(server)) == (None, False)
    sleeper.kill()
    wait_until(lambda: is_over(server))


def test_a_run_needs_no_stdout_or_stderr(project, site):
    site.stock(2)
    line = '"$0" -m thresher run "$1" >&- 2>&-'
    subprocess.run(["sh", "-c", line, sys.executable, project.source(site)], check=True)
    assert project.prices() == {"S1": "1.00", "S2": "1.00"}


# What a program does between two runs, and what must hold after the second.
HABITS = {
    "dies of broken pipes": (
        "signal.signal(signal.SIGPIPE, signal.SIG_DFL)\n"
        "[server] = psutil.Process().children()\n"
        "server.kill(), server.wait()",
        "psutil.Process().children() != [server]",
    ),
    "uses stderr's number for a file": (
        "os.close(2)\nfile = open('own.txt', 'w')",
        "(file.fileno(), open('own.txt').read()) == (2, '')",
    ),
    "closes every file": (
        "os.closerange(3, 1024)\nfiles = [open(f'{n}.txt', 'w') for n in range(20)]",
        "all(os.path.samestat(os.fstat(one.fileno()), os.stat(one.name)) for one in files)",
    ),
    "has over a thousand files open": (
        "resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))\n"
        "files = [open(os.devnull) for _ in range(1100)]",
        "files[-1].fileno() > 1024",
    ),
    "lowers its priority": (
        "level = os.nice(3)",
        "[one.nice() for one in psutil.Process().children()] == [level]",
    ),
}


def script(project, site, text):
    """Run a program beside a source whose parser prints."""
    site["/"] = "<p>"
    record = {"key": "id", "fields": {"id": {}}}
    project.source(site, pages={"only": {"parser": "parser:parse", "record": record}})
    Path("parser.py").write_text(PARSER)
    Path("program.py").write_text(f"import os, psutil, resource, signal, thresher\n{text}")
    with Forked([sys.executable, "program.py"], stderr=PIPE, text=True) as program:
        _, errors = program.communicate(timeout=120)
    assert program.returncode == 0, errors


@pytest.mark.parametrize("habit", HABITS)
def test_a_programs_habits_spoil_no_later_run(project, site, habit):
    between, afterwards = HABITS[habit]
    run = "assert thresher.run('shop.yaml', force=True).status == 'ok'"
    script(project, site, "\n".join([run, between, run, f"assert {afterwards}"]))


def test_a_script_that_exits_with_a_message_fails(project, site):
    with pytest.raises(AssertionError, match="it went badly"):
        script(project, site, "raise SystemExit('it went badly')")
