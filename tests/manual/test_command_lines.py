"""Every command line in the manual, in a block or in a sentence, fits the real program."""

import re
import shlex
import tomllib
from urllib.parse import parse_qsl, urlsplit

import pytest
import typer

from thresher.cli import app
from thresher.cli.sections import SECTIONS

from support import manual
from support.console import Console
from support.manual import PAGES, ROOT

CLI = typer.main.get_command(app)
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
MAKEFILE = (ROOT / "Makefile").read_text()
TARGETS = set(re.findall(r"^([a-z][a-z-]*):", MAKEFILE, re.MULTILINE))
# `curl` and `sqlite3` have tests of their own.
OTHER_PROGRAMS = {"cd", "cp", "curl", "head", "install", "source", "sqlite3", "sudo", "wget"}


def commands(group=CLI, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


def flags(command):
    spellings = (one for given in command.params for one in (*given.opts, *given.secondary_opts))
    return {one for one in spellings if one.startswith("-")}


def flags_in(spans):
    return {flag for span in spans for flag in re.findall(r"(?<![\w-])--?[a-z][a-z-]*", span)}


def simple_commands(line):
    """The words of each command, without its variables and redirections."""
    line = re.sub(r"^\w+=\$\((.*)\)$", r"\1", line)
    for part in line.split("&&"):
        words = shlex.split(re.sub(r" (>|&$).*", "", part), comments=True)
        while words and (words[0] == "export" or re.match(r"\w+=", words[0])):
            words.pop(0)
        yield from [words] * bool(words)


def check_thresher(words, is_whole):
    command = CLI
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        name, *words = words
        assert name in command.commands
        command = command.commands[name]
    if is_whole and "--help" not in words:
        command.make_context("thresher", words)
    else:
        assert flags_in(words) <= flags(command) | {"--help"}


def check(words, *, is_whole=True):
    """A sentence may name a command without the arguments that it needs."""
    match [words[0].removeprefix(".venv/bin/"), *words[1:]]:
        case ["thresher", *rest]:
            check_thresher(rest, is_whole)
        case ["docker", "compose", "run", *rest]:
            check_thresher(rest[rest.index("cli") + 1 :], is_whole)
        case ["make", target, *settings]:
            assert target in TARGETS
            for setting in settings:
                assert re.search(rf"\b{setting.partition('=')[0]}\b", MAKEFILE)
        case ["pip", "install", *_, what]:
            assert what == "." or set(re.fullmatch(r"\.\[(.*)\]", what)[1].split(",")) <= {*EXTRAS}
        case ["pytest", *rest]:
            assert (ROOT / next(word for word in rest if word.startswith("tests"))).exists()
        case ["python" | "python3", "-m", "venv" | "camoufox", *_]:
            pass
        case ["python", "-m", module, *_]:
            paths = [module.replace(".", "/") + end for end in (".py", "/__main__.py")]
            assert any((ROOT / top / path).exists() for top in ("src", "bench") for path in paths)
        case ["python", script, *rest]:
            code = (ROOT / script).read_text()
            assert [flag for flag in flags_in(rest) if flag not in code] == []
        case [program, *_]:
            assert program in OTHER_PROGRAMS


def typed(block):
    lines = block.text.splitlines()
    if block.language == "console":
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    return [words for line in lines for words in simple_commands(line)]


@pytest.mark.parametrize("block", manual.blocks("sh") + manual.blocks("console"), ids=str)
def test_the_commands_in_a_block_parse(block):
    assert typed(block)
    for words in typed(block):
        check(words)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_in_sentences_exist(page):
    names = {name.split()[0] for name, _ in commands()}
    for span in manual.spans(page):
        first, _, rest = span.partition(" ")
        if rest and first in ("thresher", "docker", "make", "pip", "pytest", "python"):
            check(shlex.split(span.replace("…", "")), is_whole=False)
        elif rest and first in names:
            check(["thresher", *span.replace("…", "").split()], is_whole=False)


def test_every_flag_in_a_sentence_exists():
    real = {"--help"}.union(flags(CLI), *(flags(command) for _, command in commands()))
    benchmarks = "".join(path.read_text() for path in ROOT.glob("bench/**/*.py"))
    named = flags_in(span for page in PAGES for span in manual.spans(page) if span[:2] == "--")
    assert [flag for flag in named - real if f'"{flag}"' not in benchmarks] == []


def test_the_reference_has_each_command_in_its_section_with_exactly_its_flags():
    listed = {}
    for title, members in SECTIONS.items():
        in_section = {}
        for [usage], _, named in manual.rows(f"docs/reference/commands.md#{manual.anchor(title)}"):
            in_section[re.match(r"[a-z]+( [a-z]+)?", usage)[0]] = flags_in(named)
        names = [getattr(one, "__name__", None) or one.info.name for one in members]
        assert list(dict.fromkeys(name.split()[0] for name in in_section)) == names
        listed |= in_section
    of_run = manual.rows("docs/reference/commands.md#flags-of-run")
    listed["run"] = flags_in(span for row in of_run for span in row[0])
    assert listed == {name: flags(command) for name, command in commands()}


def test_every_extra_and_make_target_is_documented():
    assert {name for row in manual.rows("docs/index.md#install") for name in row[0]} == {*EXTRAS}
    tables = manual.rows("docs/contributing.md#make-targets")
    tables += manual.rows("docs/guides/fleet.md#make-targets")
    assert {span.removeprefix("make ").split()[0] for row in tables for span in row[0]} == TARGETS


def test_each_request_with_curl_is_to_a_route_that_takes_its_parameters(project):
    with Console() as console:
        routes = console.app.openapi()["paths"] | {"/healthz": {"get": {}}}
    requests = [words for one in manual.blocks("sh") for words in typed(one) if words[0] == "curl"]
    assert requests
    for words in requests:
        url = urlsplit(words[-1].removeprefix("$CONSOLE"))
        [path] = [one for one in routes if re.fullmatch(re.sub("{.*?}", "[^/]+", one), url.path)]
        route = routes[path]["post" if "--json" in words else "get"]
        assert {*dict(parse_qsl(url.query))} <= {one["name"] for one in route.get("parameters", ())}
