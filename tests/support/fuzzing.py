"""A seeded mutation fuzzer: the same cases on every machine, each under a limit of CPU time."""

import copy
import io
import os
import random
import re
import signal
import traceback
import zipfile
from contextlib import contextmanager

import pytest

CPU_SECONDS = 20  # a guard against hangs: a case takes milliseconds
_USUAL_SEED = "0"
SEED = os.environ.get("FUZZ_SEED", _USUAL_SEED)

# fmt: off
PIECES = [piece.encode("utf-8", "surrogatepass") for piece in (
    *"\0\t\n\r \"'\\<>&;:,.-+*/%#@!?$=|()[]{}^~`019eE", "\r\n", "\xa0", "\ufeff", "\u2028", "\x85",
    *"\u200f\ud800İß²٣１½é日🌾", "-1", "00", "1e999", "9" * 30,
    "NaN", "null", "true", "\\u0000", "\\ud800", "&#0;", "&#xD800;", "&#99999999;", "%00", "%zz",
    "${A}", "{a}", "<!--", "-->", "<![CDATA[", "]]>", "http://", "//", "&a ", "*a", "<<: ", "!!",
)] + [b"\xff", b"\xff\xfe", b"\xc3", b"\x1f\x8b"]
VALUES = [
    None, True, False, 0, -1, 1, 0.5, 10**30, -(10**30), "", " ", "a", "*", "0", "1e999", "\0",
    "\ud800", "é" * 300, "${A}", "{a}", "{a.b}", [], {}, [[]], [None], {"": ""}, {"a": {"b": []}},
]
# fmt: on


class Hang(BaseException):
    """Not an Exception, which the code under test might catch."""


@contextmanager
def cpu_limit(seconds=CPU_SECONDS):
    """Time on the CPU, which a loaded machine does not stretch."""

    def stop(*_):
        raise Hang(f"over {seconds} s of CPU")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def fuzz(name, count, make, check, tally, least):
    """Fails with the shortest case for each place that `check(make(dice))` raised from.

    `check` returns whether its case was accepted, as the share `least` of them must be: one that is
    refused at once tries little of the code.
    """
    faults, accepted = {}, 0
    for number in range(count):
        case = make(random.Random(f"{SEED} {name} {number}"))
        try:
            with cpu_limit():
                accepted += bool(check(case))
        except (Exception, Hang) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if "site-packages" not in frame.filename][-3:]
            said = str(error)[:40] if isinstance(error, AssertionError) else type(error).__name__
            place = (said, *(f"{frame.filename}:{frame.lineno}" for frame in own))
            faults.setdefault(place, []).append((len(ascii(case)), number, error, case))
    tally[f"fuzzed {name}"] += count
    reports = []
    for place, cases in faults.items():
        _, number, error, case = min(cases)
        reports += [f"{name} {number}: {error!a:.400}", *place[1:], f"{case!a:.1500}", ""]
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)
    if SEED == _USUAL_SEED:  # a few cases of another may all be refused by chance
        assert accepted >= least * count, f"only {accepted} of {count} {name} were accepted"


def mutated(dice, samples):
    """One of the samples, with a few changes to its bytes."""
    data = _bytes(dice.choice(samples))
    for _ in range(dice.choice((1, 1, 1, 2, 3, 6))):
        other = _bytes(dice.choice(samples))
        start, end = _span(dice, data)
        middle = dice.choice(
            (
                b"",
                dice.choice(PIECES),
                dice.choice(PIECES) + data[start:end],
                data[start:end] + dice.choice(PIECES),
                data[start:end] * dice.choice((2, 2, 3, 70)),
                other[slice(*_span(dice, other))],
                other[slice(*_span(dice, other))] + data[start:end],
                dice.randbytes(1),
                str(dice.choice((0, 1, 13, 32, 61, 1000, 9999, 2**31, 2**64))).encode(),
            )
        )
        data = data[:start] + middle + data[end:] * (dice.random() > 0.03)
    return data


def mutated_text(dice, samples):
    return mutated(dice, samples).decode(errors="ignore")


def mutated_zip(dice, archive):
    """The archive is sound, and one file in it is changed."""
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(out, "w") as new:
        names = [name for name in old.namelist() if re.search("sheet|book|Strings|styles", name)]
        chosen = dice.choice(names + [name for name in names if "sheets/" in name] * 4)
        for name in old.namelist():
            data = mutated(dice, [old.read(name)]) if name == chosen else old.read(name)
            new.writestr(zipfile.ZipInfo(name), data)
    return out.getvalue()


def reshaped(dice, samples):
    """One of the samples of plain data, with a few values dropped, moved, wrapped or replaced."""
    root = [copy.deepcopy(dice.choice(samples))]
    for _ in range(dice.choice((1, 1, 1, 2, 3))):
        holder, key = dice.choice(list(_slots(root)))
        others = list(_slots([dice.choice(samples)]))
        donor, name = dice.choice(others)
        namesakes = [other for other, its in others if its == key] or [holder]
        kin = [other for other, _ in others if isinstance(other, dict) and key in other]
        way = dice.randrange(8)
        if way == 0 and holder is not root:
            del holder[key]
        elif way == 1:
            holder[key] = [holder[key]] * dice.choice((1, 2))
        elif way == 2:
            holder[key] = copy.deepcopy(donor[name])
        elif way == 3:
            holder[key] = copy.deepcopy(dice.choice(namesakes)[key])
        elif way in (4, 5) and kin and isinstance(holder, dict):
            holder.update([copy.deepcopy(dice.choice(list(dice.choice(kin).items())))])
        elif way == 6 and isinstance(holder[key], str):
            holder[key] = mutated_text(dice, [holder[key]])
        else:
            holder[key] = copy.deepcopy(dice.choice(VALUES))
    return root[0]


def _slots(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _slots(holder[key])


def _bytes(sample):
    return sample if isinstance(sample, bytes) else sample.encode("utf-8", "surrogatepass")


def _span(dice, data):
    """A few bytes, or more often a whole word, tag or line."""
    at = dice.randint(0, len(data))
    unit = dice.choice((None, None, rb"\w+", rb"\w+", rb"\d+", rb"<[^<>]*>", rb".*\n"))
    if unit and (spans := [found.span() for found in re.finditer(unit, data)]):
        return dice.choice(spans)
    return at, at + dice.choice((0, 1, 1, 2, 5, 20))
