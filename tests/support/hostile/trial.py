"""Serve bad pages among good ones to the real command, under a cap on memory, and judge the run."""

import os
import resource
import socket
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlsplit

import pytest

import thresher
from thresher.api.status import urls

from support.effort import effort
from support.project import json_lines
from support.site import links, product

SECRET = "the text of a local file"


def _rows(each=None, **fields):
    return {"record": {"key": "sku", "fields": fields} | ({"each": each} if each else {})}


# A case's path starts with the kind that it is read as.
KINDS = {
    "p": _rows(sku=".sku", price={"css": ".price", "type": "decimal"}),
    "list": {"follow": "a"},
    "rows": _rows("i", sku={"attr": "id"}),
    "table": _rows({"table": "table"}, sku={"column": "sku"}),
    "json": _rows({"json": "rows"}, sku={"json": "sku"}),
    "xml": _rows(sku={"xpath": "//sku"}),
    "text": _rows(sku={"page": "text"}),
    "metadata": _rows(sku=".sku", about={"page": "metadata", "type": "json"}),
    "microdata": _rows(sku={"microdata": "Product.sku"}),
    "regex": _rows(sku={"regex": "^((?:a|aa)+)+$"}),
    "cubic": _rows(sku={"xpath": "//i[count(//i[count(preceding::i) = count(//i/@id)]) < 0]"}),
    "paged": _rows({"json": "rows"}, sku={"json": "sku"}) | {"paginate": {"param": "n"}},
    "ids": {
        "follow": {
            "each": {"json": "ids"},
            "vars": {"id": {}, "state": {"json": "state", "from": "page"}},
            "request": {"url": "/p/{id}", "form": {"state": "{state}"}},
        }
    },
    "script": _rows(sku={"value": "WRONG"}, data={"json": "data", "type": "json"}),
    "padded": _rows(sku={"css": "b", "replace": {"x": "x" * 100}}),
    "files": {
        "record": {
            "table": "attachments",
            "each": "a",
            "key": "file",
            "fields": {"file": {"attr": "href", "type": "file"}},
        }
    },
}
_LISTED_IN_THE_SOURCE = {"sitemap": "sitemaps", "feed": "feeds"}


@dataclass(frozen=True)
class Case:
    """A page, which must end with `says` in its reason, or publish `gives`, or both.

    A bar in `says` parts words of which either will do.
    """

    path: str
    reply: Callable  # of the trial, so that nothing large is made until it is needed
    says: str = ""
    gives: tuple[str, ...] = ()
    limit: str = ""  # how its row in docs/reference/limits.md starts
    says_at: dict = field(default_factory=dict)  # a level that has other words for it
    is_slow: bool = False  # left to the full run


@dataclass(frozen=True)
class HostCase:
    """A host, which the run must give up on with `says`, or else read its pages a and b."""

    name: str
    start: Callable  # of the trial: gives the server
    says: str = ""
    gives: tuple[str, ...] = ()
    limit: str = ""
    says_at: dict = field(default_factory=dict)
    is_slow: bool = False


def _fits(says, reason):
    return any(words in reason for words in says.split("|")) if says else not reason


class Trial:
    def __init__(self, project, new_site, new_tls_site, tally):
        self.project, self.new_site, self.new_tls_site = project, new_site, new_tls_site
        self.memory = 1_000_000_000  # for each process
        self.site, self._tally = new_site(), tally
        self.forbidden = socket.create_server(("127.0.0.1", 0))
        self.forbidden_host = f"127.0.0.1:{self.forbidden.getsockname()[1]}"
        self.local_file = project.folder / "local.txt"
        self.local_file.write_text(product(SECRET))

    def cli(self, *arguments, code=0):
        """The system refuses it more memory, and its workers inherit that."""
        most = (self.memory, resource.getrlimit(resource.RLIMIT_DATA)[1])
        process = self.project.start(
            *arguments,
            preexec_fn=partial(resource.setrlimit, resource.RLIMIT_DATA, most),
            # A pool with a thread for each core would count against the cap.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "TOKIO_WORKER_THREADS": "2"},
        )
        out, err = process.communicate(timeout=effort(170, 1800))
        assert "Traceback" not in err and "MemoryError" not in out + err, out + err
        assert process.returncode == code, out + err
        return out, err

    def run(self, cases, level="http", fetch=None, *, deaths=0, **keys):
        """Returns the summary, once all is found to be as the cases say."""
        cases = [case for case in cases if effort(not case.is_slow, True)]
        pages = [case for case in cases if isinstance(case, Case)]
        hosts = [(case, case.start(self)) for case in cases if isinstance(case, HostCase)]
        good = [f"good-{number}" for number in range(min(len(cases), 12) + 1)]
        fetch = {"levels": [level], "timeout": "150s", "retries": 1} | (fetch or {})
        keys = self._serve(pages, good, [server for _, server in hosts]) | keys
        self.source = self.project.source(self.site, fetch=fetch, **keys)

        gives_up = any(case.says for case, _ in hosts)
        out, err = self.cli("run", self.source, "--json", code=int(gives_up))
        [summary] = json_lines(out)
        assert summary["published"] and err.count("A worker") == deaths, out + err
        said = self._reasons()
        found = [(case, case.path, said.pop(f"/{case.path}", "")) for case in pages]
        found += [(case, case.name, summary["gave_up"].get(row.host, "")) for case, row in hosts]
        wrong = {
            name: reason
            for case, name, reason in found
            if not _fits(case.says_at.get(level, case.says), reason)
        }
        assert not wrong, "\n".join(f"{name}: {reason!r}" for name, reason in wrong.items())
        self._check_what_is_left([*good, *(sku for case in cases for sku in case.gives)])
        self._tally[f"hostile site: cases at {level}"] += len(cases)
        self._tally["hostile site: good pages beside them"] += len(good)
        self._tally["hostile site: runs"] += 1
        if effort(False, True):
            self._read_it_all_again(summary, deaths)
        return summary

    def _read_it_all_again(self, summary, deaths):
        self.cli("dead", "list", "shop")
        self.cli("archive", "export", "-o", "all.warc.gz")
        if not deaths:
            [again] = json_lines(self.cli("replay", self.source, "--json")[0])
            assert again["tables"] == summary["tables"] and not again["records"]["updated"]

    def _serve(self, cases, good, servers):
        site, by_kind = self.site, defaultdict(list)
        for case in cases:
            site[f"/{case.path}"] = case.reply(self)
            by_kind[case.path.partition("/")[0]].append(f"{site.url}/{case.path}")
        site.pages |= {f"/p/{sku}": product(sku) for sku in good}
        keys = {key: by_kind.pop(k) for k, key in _LISTED_IN_THE_SOURCE.items() if k in by_kind}
        if files := by_kind.pop("file", None):
            site["/files/"], by_kind["files"] = links(*files), ["/files/"]
        bad = [url for some in by_kind.values() for url in some]
        for place, sku in enumerate(good):
            bad.insert(place * len(bad) // len(good), f"/p/{sku}")
        site["/list/"] = links(*bad)
        start = [f"{site.url}/list/", *(f"{server.url}/list/" for server in servers)]
        kinds = {name: {"match": f"/{name}/"} | KINDS[name] for name in {"p", "list", *by_kind}}
        return keys | {"start": start, "pages": dict(sorted(kinds.items()))}

    def _reasons(self):
        """All that a user is told of each path."""
        letters = json_lines(self.cli("dead", "list", "shop", "--json")[0])
        told = [(row["url"], row["reason"]) for row in (*letters, *urls("shop"))]
        if "/files/" in self.site.pages:
            files = thresher.records("shop", table="files")
            told += [(row["url"], row["metadata"].get("error")) for row in files]
        said = defaultdict(dict)
        for url, reason in told:
            if reason:
                said[urlsplit(url).path][reason] = None
        assert SECRET not in str(letters)
        return {path: " | ".join(reasons) for path, reasons in said.items()}

    def _check_what_is_left(self, skus):
        rows = json_lines(self.cli("export", "shop", "--table", "shop", "--format", "jsonl")[0])
        assert sorted(row["sku"] for row in rows) == sorted(set(skus))
        self.cli("archive", "verify")
        self.forbidden.setblocking(False)
        with pytest.raises(BlockingIOError):  # no connection waits there
            self.forbidden.accept()
