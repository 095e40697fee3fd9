"""A case as a user meets it: real runs over loopback, `thresher.repair`, and what is published."""

import shutil
from pathlib import Path

import thresher
from mending import unserved
from mending.cases import Case
from mending.judging import Verdict, judge, misread, without
from mending.marked import Site

_ROUNDS = 4


class Player:
    """`served` is the folder that `origin` serves."""

    def __init__(self, work: Path, served: Path, origin: str) -> None:
        self._work, self._served, self._origin = work, served, origin
        self._file, self._home = work / "site.yaml", work / "home"

    def play(self, case: Case) -> Verdict:
        if not unserved.breaks_the_source(case):
            return Verdict("unbroken")
        self._start_from_a_good_run(case.site)
        self._serve(case.pages)
        summary = self._run()
        if wrong := self._wrong_in_the_table(case):
            return Verdict("published", f"{sorted(wrong)}")
        if not summary.may_need_repair:
            return Verdict("published", f"{summary.status}, with nothing to repair from")
        changes, unmended = [], set()
        for _ in range(_ROUNDS):
            found = thresher.repair(self._file, write=True, home=self._home)
            changes += found.changes if found.written else []
            left = set() if found.needs_run else {one.name for one in found.unmended}
            self._give_up_on(left)
            unmended |= left
            if found.changes and not found.written:  # a `column` that is gone stood in the way
                continue
            if unmended - case.gone:
                return judge(case, changes, unmended, unserved.records(self._text(), case))
            if found.needs_run or left:
                summary = self._run()
            else:
                summary = thresher.replay(self._file, home=self._home)
            if summary.published and not summary.may_need_repair:
                break
        if not summary.published:
            return Verdict("wrong" if changes else "declined", "it is never published")
        records = list(thresher.records(self._file, home=self._home))
        unmended |= {one.name for one in found.unmended}
        # After a mended link, the checks may pass what lay behind it. The repair never saw that.
        unseen = misread(case, records, case.gone) - {one.name for one in changes} - {case.site.key}
        unseen = unseen - unmended if found.needs_run else set()
        verdict = judge(case, changes, unmended | unseen, records)
        return (
            verdict._replace(outcome="unseen") if unseen and verdict.outcome != "wrong" else verdict
        )

    def _wrong_in_the_table(self, case: Case) -> set[str]:
        """The fields with a value that is neither the true one nor the last good one."""
        key, known = case.site.key, (case.records, case.site.records())
        return {
            name
            for record in thresher.records(self._file, home=self._home)
            for name, value in record.items()
            if value not in [table[record[key]][name] for table in known if record[key] in table]
        }

    def _text(self) -> str:
        return self._file.read_text().replace(self._origin, "ORIGIN")

    def _give_up_on(self, fields: set[str]) -> None:
        if fields:
            self._file.write_text(without(self._file.read_text(), fields))

    def _run(self) -> thresher.Summary:
        return thresher.run(self._file, force=True, home=self._home)

    def _start_from_a_good_run(self, site: Site) -> None:
        kept = self._work / site.name
        self._file.write_text(site.source.replace("ORIGIN", self._origin))
        shutil.rmtree(self._home, ignore_errors=True)
        if kept.exists():
            shutil.copytree(kept, self._home)
            return
        self._serve(site.served())
        assert self._run().published, site.name
        shutil.copytree(self._home, kept)

    def _serve(self, pages: dict[str, bytes]) -> None:
        for path, body in pages.items():
            (file := self._served / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(body)
