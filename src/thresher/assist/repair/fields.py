"""Find a record's broken fields, and for each the one definition that the evidence allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from thresher.assist.repair import search
from thresher.assist.repair.reading import History, Reading
from thresher.assist.repair.samples import LEAST_EVIDENCE, Doubt, Sample, TimedTrial, finder_in
from thresher.assist.repair.twins import twins
from thresher.assist.trial import Candidate, Definition, element_at
from thresher.extract.finders import SearchScope
from thresher.model import jsontext

_SOUND = 0.85  # agreement from which a finder that reads everywhere is left alone
_ENOUGH, _ENOUGH_IF_NAMED, _ENOUGH_FOR_A_KEY = 0.65, 0.5, 0.85
_MOST_MISSING = 0.01
_SOMETHING_ELSE = "was on the old pages too, as something else"
_CLEARLY = 0.75  # more like the old place


@dataclass
class Mended:
    reading: Reading
    tested: list[int]


@dataclass
class Findings:
    mended: dict[str, Mended] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    changed: dict[str, Reading] = field(default_factory=dict)  # read as before, with new values


def mend(
    trial: TimedTrial,
    fields: Mapping[str, Definition],
    key: Sequence[str],
    samples: Sequence[Sample],
    suspected: Mapping[str, str],
) -> Findings:
    """`suspected` has the run's own evidence against fields, in words."""
    found, in_use = Findings(), {}
    for name in sorted(fields, key=lambda name: name not in key):
        definition, is_key = fields[name], name in key
        if not is_key and not found.mended.keys().isdisjoint(key):
            suspected = {}  # the run set its rows against other records
        history = History(name, samples, required=definition.get("required", True), is_key=is_key)
        if not history.filled:
            continue
        current = Reading(trial, history, Candidate(definition, 0))
        fault = _fault_of(current)
        try:
            if name in suspected and not fault and current.agreement < 1:
                found.mended[name] = _replacement(trial, current, is_suspect=True)
            elif fault or current.agreement < _SOUND:
                found.mended[name] = _replacement(trial, current, is_broken=bool(fault))
        except Doubt as doubt:
            if fault or name in suspected:
                found.doubts[name] = f"{suspected.get(name) or f'it {fault}'}, and {doubt}"
                continue
            if current.agreement < _ENOUGH_IF_NAMED and is_key:
                count = f"{len(current.changed):,} of {len(current.values):,}"
                found.doubts[name] = f"it is the key, has other values in {count}, and {doubt}"
            elif current.agreement < _ENOUGH_IF_NAMED and definition.get("track", True):
                found.changed[name] = current
        in_use[name] = found.mended[name].reading if name in found.mended else current
    for name, mended in list(found.mended.items()):
        why = _taken(name, in_use, found) or _beside_a_twin(trial, mended.reading, in_use)
        if why:
            del found.mended[name]
            found.doubts[name] = f"{suspected.get(name, 'it is broken')}, and {why}"
    return found


def _fault_of(reading: Reading) -> str | None:
    total = len(reading.values)
    if len(reading.missing) > total / 10:
        return f"finds no valid value in {len(reading.missing):,} of {total:,}"
    if reading.aged:
        signs = ", ".join(sorted(set().union(*reading.aged.values())))
        return f"reads a former value ({signs}) in {len(reading.aged):,} of {total:,}"
    if reading.shortened:
        return f"reads a text that is cut short in {len(reading.shortened):,} of {total:,}"
    if reading.other_field:
        return f"reads what was {reading.other_field}"
    is_constant = total > 10 and len(set(map(repr, reading.values))) == 1
    if is_constant and not reading.agreeing and reading.history.commonest[1] < 0.8:
        return "reads one value everywhere"
    if len(reading.odd_changes) > total / 2:
        return f"reads something else in {len(reading.odd_changes):,} of {total:,}"
    return None


def _replacement(
    trial: TimedTrial, current: Reading, *, is_broken: bool = False, is_suspect: bool = False
) -> Mended:
    history = current.history
    failing = [n for n in history.filled if n not in current.agreeing]
    seeds, tested = history.split(
        failing if is_suspect or len(failing) > len(history.filled) / 5 else []
    )
    if len(tested) < LEAST_EVIDENCE:
        raise Doubt(f"{len(history.filled)} last good values are too few to prove a repair on")
    tried = search.readings(trial, current, seeds)
    objections = [_objection(one, tested) for one in tried]
    fit = [one for one, objection in zip(tried, objections, strict=True) if not objection]
    others = [one.values for one in tried if one.changed and one.is_something_else] if fit else []
    fit = [one for one in fit if one.values not in others]
    whole = [one.definition for one in fit if "regex" not in one.definition]
    fit = [one for one in fit if not _is_needlessly_cut(one.definition, whole)]
    if not tried:
        raise Doubt("most of its last good values are nowhere on the new pages")
    if not fit:
        nearest = max(range(len(tried)), key=lambda n: tried[n].agreement)
        objection = objections[nearest] or _SOMETHING_ELSE
        raise Doubt(f"the nearest candidate, {_shown(tried[nearest])}, {objection}")
    if is_suspect:
        fit = [one for one in fit if one.agreeing > current.agreeing]
    elif not is_broken:
        fit = [one for one in fit if _outdoes(one, current)]
    fit.sort(key=lambda one: (len(one.missing) + one.gained, _dislike(one)))
    for one in fit:
        if all(_beats(one, rival) for rival in fit if one.conflicts_with(rival)):
            return Mended(one, tested)
    rival = next((one for one in fit if one.conflicts_with(fit[0])), None)
    if rival is None:
        raise Doubt("nothing reads it better")
    raise Doubt(f"{_shown(fit[0])} and {_shown(rival)} both fit, but give different values")


def _dislike(one: Reading) -> float:
    """A `regex` over a whole card would read whatever like it is added there."""
    element, keys = one.elements[one.history.filled[0]], one.definition
    sifts = "regex" in keys and "attr" not in keys and element and len(element.select("*")) > 2
    return one.cost - 3 * one.likeness + 7 * bool(sifts)


def _is_needlessly_cut(definition: Definition, whole: list[Definition]) -> bool:
    """A `regex` that the place does without would only hide a change to the rest of its text."""
    uncut = {key: value for key, value in definition.items() if key != "regex"}
    return "regex" in definition and uncut in whole


def _objection(reading: Reading, tested: list[int]) -> str | None:
    history, total = reading.history, len(reading.values)
    is_named = reading.is_named
    least = _ENOUGH_FOR_A_KEY if history.is_key else _ENOUGH_IF_NAMED if is_named else _ENOUGH
    agreed = reading.agreeing.intersection(tested)
    if len(agreed) < max(least * len(tested), LEAST_EVIDENCE) or reading.agreement < least:
        return f"agrees on only {len(agreed):,} of {len(tested):,}"
    if len(reading.missing) > _MOST_MISSING * total:
        return f"finds no valid value in {len(reading.missing):,} of {total:,}"
    # Where most values are the same, any constant agrees with them. The others must decide.
    commonest, share = history.commonest
    telling = [n for n in tested if repr(history.values[n]) != commonest]
    told = len(agreed.intersection(telling))
    if share > 0.5 and (told < least * len(telling) or (told < LEAST_EVIDENCE and not is_named)):
        return "may agree by chance, since most of the values are the same"
    if reading.is_something_else:
        return _SOMETHING_ELSE
    if len(reading.odd_changes) > _MOST_MISSING * total:
        return f"reads something else in {len(reading.odd_changes):,} of {total:,}"
    return _fault_of(reading)


def _outdoes(one: Reading, current: Reading) -> bool:
    """A finder that still gives valid values may be right, and the values may have changed."""
    if one.agreement < current.agreement + 0.1:
        return False
    if current.agreement > _ENOUGH and not one.changed:
        return False  # as a stale copy would
    return one.is_at_the_same_place(current) or one.likeness > current.likeness - _CLEARLY


def _beats(one: Reading, rival: Reading) -> bool:
    """One that never differs from the last good values may be a stale copy of them."""
    cuts, rival_cuts = "regex" in one.definition, "regex" in rival.definition
    is_one_text = one.definition.get("attr") == rival.definition.get("attr")
    if is_one_text and one.is_at_the_same_place(rival):
        return rival_cuts if cuts != rival_cuts else one.agreement > rival.agreement
    lead = one.likeness - rival.likeness
    if one.history.is_key or (rival_cuts and not cuts and lead >= 0 and not rival.is_named):
        return one.agreement > rival.agreement or not one.history.is_key
    if not one.changed:
        return False
    is_nearer = bool(rival.changed) and one.agreement > rival.agreement + 0.1
    return lead >= _CLEARLY or (is_nearer and lead > -_CLEARLY)


def _taken(name: str, in_use: Mapping[str, Reading], found: Findings) -> str | None:
    """Two fields that were read in two places must not end up in one."""
    one, rivals = in_use[name], {other: rival for other, rival in in_use.items() if other != name}
    owners = [
        other
        for other, rival in rivals.items()
        if _share_a_place(one, rival) and one.likeness < rival.likeness + 0.1
    ]
    # A price may agree by chance with the digits of an id that is read as it always was.
    unmended = (other for other in rivals if other not in found.mended)
    owners += (other for other in unmended if _moves_into(one, rivals[other]))
    return f"all that fits it is the place of {owners[0]}" if owners else None


def _moves_into(one: Reading, other: Reading) -> bool:
    """Whether it now reads text from the other's element, whatever their types and patterns."""
    history, first = one.history, one.history.filled[0]
    row, element = history.rows[first], one.elements[first]
    if "attr" in one.definition or element is None:
        return False
    own, others = (
        element_at(row.rules.get(each.history.name, {}), row.spot) for each in (one, other)
    )
    return own != others and element == element_at(other.definition, history.spots[first])


def _share_a_place(one: Reading, other: Reading) -> bool:
    history = one.history
    row, spot = history.rows[history.filled[0]], history.spots[history.filled[0]]
    before = [row.rules.get(each.history.name, {}) for each in (one, other)]

    def is_one(rules: Sequence[Definition], at: SearchScope) -> bool:
        first, second = (
            (element_at(rule, at) or finder_in(rule), rule.get("attr"), rule.get("regex"))
            for rule in rules
        )
        return first == second and rules[0].get("type") == rules[1].get("type")

    return is_one([one.definition, other.definition], spot) and not is_one(before, row.spot)


def _beside_a_twin(
    trial: TimedTrial, reading: Reading, in_use: Mapping[str, Reading]
) -> str | None:
    """A value that never changes, with a new one like it alongside, may be the former one."""
    if reading.changed or reading.history.is_key:
        return None
    taken = {element for one in in_use.values() if one is not reading for element in one.elements}
    beside = [
        value
        for n in sorted(reading.agreeing)
        for place, value in twins(trial, reading, n, reading.values[n])
        if taken.isdisjoint([place.element, *place.element.ancestors] if place.element else [])
    ]
    beside = [value for value in beside if value not in reading.history.values]  # a related item's
    if not beside or (len(beside) > 3 and len(set(beside)) == 1):
        return None
    return f"{_shown(reading)} may hold a former value: {beside[0]} is new, and stands beside one"


def _shown(reading: Reading) -> str:
    return jsontext.dumps(finder_in(reading.definition))
