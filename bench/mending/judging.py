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
    outcome: str  # exact, declined, wrong, or unbroken for a redesign that does not count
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
    wrong if a field that it changed is not exact, or if it claims to be whole and is not.
    """
    changed = {change.name for change in changes}
    if case.site.key in unmended:  # no record can be told from another, so compare whole columns
        true = list(case.records.values())
        names = changed & case.site.columns.keys()
        bad = {name for name in names if _column(records, name) - _column(true, name)}
        return Verdict("wrong" if bad else "declined", f"the key is unmended; {sorted(bad)}")
    bad = misread(case, records, case.gone | unmended)
    strangers = {record[case.site.key] for record in records} - case.records.keys()
    if changes and (changed & case.gone or strangers or changed & bad - {case.site.key}):
        return Verdict("wrong", f"{sorted(bad | changed & case.gone)}")
    if changes and bad and not unmended:
        return Verdict("wrong", f"it leaves {sorted(bad)} broken, and does not say so")
    if bad or unmended != case.gone:
        return Verdict("declined", f"misread {sorted(bad)}, unmended {sorted(unmended)}")
    return Verdict("exact")
