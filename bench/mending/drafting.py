"""How often `thresher new`, given one record's values, drafts a source that gives them all.

Run in bench/: python -m mending.drafting [--seed N] [--only PART_OF_A_NAME] [--show]

Each site, and each redesign of it, is served on loopback. The draft is saved and run unedited, and
is right only if its table is exactly the true records.
"""

import argparse
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from typing import Any

import thresher
from mending.cases import Case, case, names, sites
from mending.redesigns import GROUPS

UNCHANGED = "as it was"


@contextmanager
def _served(pages: dict[str, bytes]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            body = pages.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def cases(seed: int, only: str, group: str) -> Iterator[Case]:
    for name, site in sites().items():
        if only in f"{name}/{UNCHANGED}":
            yield Case(site, UNCHANGED, seed, site.served(), site.records(), set())
    redesigns = names(range(seed, seed + 1), group)
    yield from (case(*one) for one in redesigns if only in "/".join(one[:2]))


def truth(one: Case) -> list[dict[str, Any]]:
    return [{k: v for k, v in row.items() if k not in one.gone} for row in one.records.values()]


def example(one: Case) -> dict[str, Any]:
    """One of the first three records that have every value."""
    whole = [row for row in truth(one) if None not in row.values()]
    return Random(one.name).choice(whole[:3])


def fault(one: Case, records: list[dict[str, Any]]) -> str | None:
    def written(row: dict[str, Any]) -> str:
        """5.50 is 5.5. Whether digits alone are a number or a code, one example cannot say."""
        return repr(
            {
                k: str(v.normalize() if hasattr(v, "normalize") else v)
                for k, v in sorted(row.items())
            }
        )

    found, wanted = Counter(map(written, records)), Counter(map(written, truth(one)))
    if found == wanted:
        return None
    lacked, extra = list(wanted - found), list(found - wanted)
    return f"lacks {len(lacked)} {str(lacked[:1])[:300]}, adds {len(extra)} {str(extra[:1])[:300]}"


def play(one: Case) -> tuple[str | None, str]:
    """What is wrong, if anything, and the draft."""
    with _served(one.pages) as origin, tempfile.TemporaryDirectory() as folder:
        try:
            draft = thresher.new(origin + one.site.start, example(one), rate="unlimited")
        except thresher.ThresherError as error:
            return str(error)[:300], ""
        (file := Path(folder, "draft.yaml")).write_text(draft.text)
        if not thresher.run(file, home=folder).succeeded:
            return "the run did not publish", draft.text
        return fault(one, list(thresher.records(file, home=folder))), draft.text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="")
    parser.add_argument("--group", default="tuned", choices=("tuned", "after"), help="of kinds")
    parser.add_argument("--show", action="store_true", help="print the wrong drafts")
    asked = parser.parse_args()
    tried, right = Counter(), Counter()
    for one in cases(asked.seed, asked.only, asked.group):
        wrong, text = play(one)
        groups = [GROUPS.get(one.kind, UNCHANGED), "real" if one.site.real else "made", "all"]
        tried.update(groups)
        right.update(() if wrong else groups)
        if wrong:
            print(f"{one.name}: {wrong}\n{text if asked.show else ''}", flush=True)
    for group, count in tried.items():
        print(f"{group}: {right[group]} of {count} ({right[group] / count:.0%})")


if __name__ == "__main__":
    main()
