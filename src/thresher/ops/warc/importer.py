"""Import WARC files into a source's archive, for a replay to read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import UUID

from thresher.archive import audit, foreign, warc
from thresher.archive.captures import Archive, body_digest
from thresher.archive.foreign import Entry
from thresher.crawl.jobs.reader import is_readable
from thresher.home import Home
from thresher.model.capture import Capture, Exchange
from thresher.model.ids import digest, timed_id
from thresher.model.table import Row
from thresher.ops import verification
from thresher.ops.warc import writer
from thresher.ops.warc.http import Head, Sent, Skip
from thresher.ops.warc.records import ANSWERS, Answer, Answers, time_of
from thresher.ops.warc.writer import Intake
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.notebook import Notebook, notebook
from thresher.store.pages import staging
from thresher.store.upkeep import imports
from thresher.store.upkeep.imports import Claim

_NO_CONTENT = ("warcinfo", "request", "metadata")


def import_files(home: Home, source: Source, paths: Sequence[Path], *, unlinked: bool) -> Row:
    with ExitStack() as stack:
        stack.enter_context(verification.temporary_errors())
        answers = Answers(source, stack.enter_context(notebook(Sent)))
        # First, so that nothing changes if one of the files is not WARC.
        for path in paths:
            with suppress(foreign.Unreadable):
                answers.skim(foreign.entries(path, ["request"]))
        scratch, archive = stack.enter_context(verification.scratch_folder()), home.archive
        database = stack.enter_context(home.open())
        with writer.opened(database, archive, source, scratch) as into:
            importer = _Importer(database, archive, answers, into, stack, scratch)
            # Without a start page, or under a watermark, a replay has no links to follow.
            importer.unlinked = unlinked or not answers.has_a_start or bool(source.spec.watermark)
            importer.trusts_notes = source.name in answers.exported_sources or (
                len(answers.exported_sources) == 1
            )
            importer.take(paths)
    return {
        "source": source.name,
        "imported": into.added,
        "known": importer.known,
        "skipped": dict(importer.skipped.most_common()),
        "problems": importer.problems,
    }


class _Importer:
    unlinked = trusts_notes = False

    def __init__(
        self,
        database: Database,
        archive: Archive,
        answers: Answers,
        into: Intake,
        stack: ExitStack,
        scratch: Path,
    ) -> None:
        self._database, self._archive, self._answers, self._into = database, archive, answers, into
        self._download = scratch / "download"
        # By each name that a revisit may know it by.
        self._originals: Notebook[Capture] = stack.enter_context(notebook(Capture))
        self._revisits: Notebook[Answer] = stack.enter_context(notebook(Answer))
        self.known = 0
        self.skipped: Counter[str] = Counter()
        self.problems: list[str] = []

    def take(self, paths: Sequence[Path]) -> None:
        entries = (entry for path in paths for entry in self._entries(path))
        for number, entry in enumerate(entries):
            try:
                self._take(entry, number)
            except Skip as skip:
                self.skipped[str(skip)] += 1
            self._into.step()
        # An original may be in any of the files, so revisits wait until all are in.
        self._into.commit()
        for answer in self._revisits.values():
            try:
                self._revisit(answer)
            except Skip as skip:
                self.skipped[str(skip)] += 1
            self._into.step()

    def _entries(self, path: Path) -> Iterator[Entry]:
        damaged = 0
        try:
            for entry in foreign.entries(path, ANSWERS):
                damaged += entry.fault == foreign.DAMAGED
                yield entry
        except foreign.Unreadable:
            self.problems.append(f"{path}: its compression is damaged, so the rest is not read")
        if damaged:
            self.problems.append(f"{path}: {damaged:,} of its records are damaged")

    def _take(self, entry: Entry, number: int) -> None:
        kind = entry.get("warc-type").lower()
        if entry.fault:
            raise Skip(entry.fault)
        if kind in _NO_CONTENT:
            return
        if kind not in ANSWERS:
            raise Skip("not an HTTP response")
        answer = self._answers.answer(entry)
        if kind == "revisit":
            self._revisits.put("", answer, number)
            return
        exchange = self._answers.exchange(answer, entry, self._download)
        content = exchange.file.segment if exchange.file else body_digest(exchange.response)
        id, capture = self._identify(answer, exchange, content)
        if capture is None and exchange.file:
            self._into.add_download(self._download, exchange.file.segment)
        stored = capture or self._into.add(exchange, id)
        self._claim(answer, exchange, stored, is_new=capture is None)
        if stored.status != 304:
            for name in _names(answer, "record-id", answer.url, answer.at):
                self._originals.put(name, stored)

    def _revisit(self, answer: Answer) -> None:
        found = self._original(answer)
        record = self._archive.original_of(found)
        if found is None or record is None:
            raise Skip("a revisit whose original is not here")
        head = answer.head or Head(found.status, "", record.headers)
        file = found.body if audit.is_download(found.body) and head.status != 304 else None
        exchange = self._answers.bodiless(answer, head, file)
        id, capture = self._identify(answer, exchange, found.body_digest)
        stored = capture or self._into.add(exchange, id, None if file else (found, record))
        if head.status != 304:
            self._claim(answer, exchange, stored, is_new=capture is None)
        else:
            self.known += capture is not None
            if found.url == answer.url and is_readable(found.status) and not answer.note:
                page = self._answers.pages.standing(
                    answer.request, exchange.response, unlinked=False
                )
                self._into.claim(Claim(page, found, is_new=False))

    def _original(self, answer: Answer) -> Capture | None:
        fields, source_id = answer.fields, self._into.source_id
        url, at = answer.url, time_of(fields["refers-to-date"])
        with suppress(Skip):
            url = self._answers.pages.url_of(fields["refers-to-target-uri"] or url)
        for name in _names(answer, "refers-to", url, at):
            if found := self._originals.get(name):
                return found
        # It may have come with an earlier import.
        with self._database.read() as conn:
            dated = imports.captures_near(conn, source_id, url, at) if at is not None else []
            page_id = self._answers.pages.id_of(answer.request)
            page = staging.pages_among(conn, source_id, [page_id]).get(page_id)
        dated = [one for one in dated if one.status != 304]
        current = [page.capture] if page and page.capture else []
        same = (one for one in (*dated, *current) if self._has(one, answer))
        return next(same, dated[0] if len(dated) == 1 else None)

    def _has(self, capture: Capture, revisit: Answer) -> bool:
        """Whether its body has the digest that the revisit states."""
        stated = revisit.fields["payload-digest"]
        hashed, record = foreign.hasher_for(stated), self._archive.original_of(capture)
        if hashed is None or record is None:
            return False
        hashed.update(record.payload)
        return foreign.is_digest(stated, hashed.digest())

    def _identify(
        self, answer: Answer, exchange: Exchange, content: str | bytes
    ) -> tuple[bytes, Capture | None]:
        """The same record has the same id in every import. Also its capture, if it is there."""
        source_id = self._into.source_id
        facts = (source_id, answer.url, answer.at, exchange.response.status, exchange.method)
        mark = digest(repr(facts), exchange.request_body, content)
        ids = [timed_id(answer.at)[:6] + UUID(bytes=mark, version=4).bytes[6:]]
        if answer.note:
            with suppress(ValueError):
                ids.insert(0, UUID(answer.fields["record-id"]).bytes)
        for id in ids:
            found = self._into.find(id)
            if found is None or (found[0] == source_id and found[1].url == answer.url):
                return id, found and found[1]
        raise Skip("an id that another capture has")

    def _claim(self, answer: Answer, exchange: Exchange, capture: Capture, *, is_new: bool) -> None:
        self.known += not is_new
        pages = self._answers.pages
        if answer.note:
            for one in answer.note.pages:
                with suppress(Skip):
                    page = pages.from_export(one, unlinked=self.trusts_notes)
                    self._into.claim(Claim(page, capture, is_new))
        elif is_readable(capture.status):  # as in a run, an error never displaces a page
            page = pages.standing(answer.request, exchange.response, unlinked=self.unlinked)
            self._into.claim(Claim(page, capture, is_new))


def _names(answer: Answer, id_field: str, url: str, at: float | None) -> list[str]:
    """By which a revisit may name a response, the surest first."""
    id, stated = answer.fields[id_field], answer.fields["payload-digest"]
    is_of_nothing = stated == warc.digest(b"") and answer.head and answer.head.status == 304
    content, moment = "" if is_of_nothing else stated, "" if at is None else f"{int(at)} {url}"
    # One with no headers takes its original's, which any other with the same body would get wrong.
    names = (id, content, moment) if answer.head else (id, moment, content)
    return list(filter(None, names))
