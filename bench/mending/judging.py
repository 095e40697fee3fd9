"""What a case came to, set against its true records."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from mending.cases import Case
from thresher.assist.repair.proposal import Change
from thresher.model import jsontext

Records = list[dict[str, Any]]


class Verdict(NamedTuple):
    """exact, declined or wrong; unseen if a rightly mended link led to values that are misread
    and that no check held; published if the broken run left a wrong value in the table, or no
    sign of its fault; unbroken if nothing broke."""

    outcome: str
    detail: str = ""


def without(text: str, fields: Iterable[str]) -> str:
    """The source once its owner has given up on these fields."""
    spec = YAML(typ="safe").load(text)
    for kind in spec["pages"].values():
        for group in (kind.get("fields", {}), kind.get("record", {}).get("fields", {})):
            for name in set(fields) & set(group):
                group[name] = {"value": "-"}
    return jsontext.dumps(spec)


def misread(case: Case, records: Records, but: Iterable[str] = ()) -> set[str]:
    """The fields with a value that is not the true one. The key, if the records are others."""
    key, names = case.site.key, case.site.columns.keys() - set(but)
    found = {record[key]: record for record in records}
    wrong = {key} if found.keys() != case.records.keys() else set()
    both = found.keys() & case.records.keys()
    return wrong | {n for n in names for k in both if found[k][n] != case.records[k][n]}


def _column(records: Records, name: str) -> Counter[str]:
    return Counter(str(record[name]) for record in records)


def judge(case: Case, changes: list[Change], unmended: set[str], records: Records) -> Verdict:
    """`records` are what the repaired source gives, without the fields that it left unmended.

    A field that is really gone must be named as unmended, and all else must be exact. A repair is
    wrong if a part that it changed is not exact, or if it leaves one broken and does not name it.
    """
    changed = {change.name for change in changes}
    if regretted := changed & unmended:
        return Verdict("wrong", f"it changed {sorted(regretted)}, and then gave that up")
    if case.site.key in unmended:  # no record can be told from another, so compare whole columns
        true = list(case.records.values())
        names = changed & case.site.columns.keys()
        bad = {name for name in names if _column(records, name) - _column(true, name)}
        return Verdict("wrong" if bad else "declined", f"the key is unmended; {sorted(bad)}")
    bad = misread(case, records, case.gone | unmended)
    strangers = {record[case.site.key] for record in records} - case.records.keys()
    if changes and (changed & case.gone or strangers or changed & bad - {case.site.key}):
        return Verdict("wrong", f"{sorted(bad | changed & case.gone)}")
    lacks_rows = unmended - case.site.columns.keys()  # it named the rows, a link or a join
    if changes and (unnamed := bad - {case.site.key} if lacks_rows else bad):
        return Verdict("wrong", f"it leaves {sorted(unnamed)} broken, and does not say so")
    if bad or unmended != case.gone:
        return Verdict("declined", f"misread {sorted(bad)}, unmended {sorted(unmended)}")
    return Verdict("exact")
