"""A case with no server, archive or database: the extractor's own walk, and the repair's core."""

from functools import cache

from mending.cases import Case, sites
from mending.judging import Records, Verdict, judge, misread, without
from thresher.assist.repair.editing import edited
from thresher.assist.repair.mending import mend
from thresher.assist.repair.samples import Pair
from thresher.extract.document import Document
from thresher.extract.extractor import Extractor
from thresher.model.capture import Response
from thresher.model.context import Context
from thresher.source.load import load_stored
from thresher.source.source import Source

_ORIGIN = "http://127.0.0.1"
_HEADERS = (("content-type", "text/html; charset=utf-8"),)
_ROUNDS = 3

Reached = dict[tuple[str, str], Response]  # by kind and path


def _walk(source: Source, pages: dict[str, bytes]) -> tuple[Records, Reached]:
    extractor, records, reached = Extractor(source), [], {}
    queue = [(start.request.url, start.kind, "") for start in source.starts]
    for url, kind, context in queue:
        if (path := url.removeprefix(_ORIGIN)) in pages:
            response = reached[kind, path] = Response(url, 200, _HEADERS, pages[path], 1.79e9)
            found = extractor.extract(response, kind, Context.decode(context))
            records += [part.row for part in found.parts if part.row]
            for link in found.links:
                job = (link.url, link.kind or source.kind_for(link.url), link.context)
                queue += [job] if job[1] and job not in queue else []
    return records, reached


def _source(text: str) -> Source:
    return load_stored("site", text.replace("ORIGIN", _ORIGIN), {})


@cache
def _before(site: str) -> tuple[Source, Reached]:
    source = _source(sites()[site].source)
    records, reached = _walk(source, sites()[site].served())
    assert {row[sites()[site].key]: row for row in records} == sites()[site].records(), site
    return source, reached


def records(text: str, case: Case) -> Records:
    return _walk(_source(text), case.pages)[0]


def breaks_the_source(case: Case) -> bool:
    return bool(misread(case, records(case.site.source, case)))


def play(case: Case) -> Verdict:
    if not breaks_the_source(case):
        return Verdict("unbroken")
    before, old = _before(case.site.name)
    text, changes, unmended = case.site.source, [], {}
    for _ in range(_ROUNDS):
        source = _source(without(text, unmended))
        new, kinds = _walk(source, case.pages)[1], {kind: [] for kind in source.spec.pages}
        for (kind, path), page in sorted(old.items(), key=lambda one: one[0] not in new):
            now = Document(new[kind, path]) if (kind, path) in new else None
            kinds[kind].append(Pair(Document(page), before.spec.pages[kind], now))
        found = mend(source, kinds.items())
        text, changes = edited(text, found.changes), changes + found.changes
        left = {one.name: one.reason for one in found.unmended}
        rows, reached = _walk(_source(without(text, unmended | left)), case.pages)
        needs_run = not reached.keys() <= new.keys()
        unmended |= {name: why for name, why in left.items() if name in case.gone or not needs_run}
        if not needs_run:
            break
    verdict = judge(case, changes, set(unmended), rows)
    made = [(one.name, one.set) for one in changes]
    return verdict._replace(detail=f"{verdict.detail} {made} {unmended} {found.notes}")
