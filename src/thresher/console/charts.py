"""Charts as SVG, each with its figures as a table. Templates call them: `charts.bars(...)`.

Only the marks are SVG, stretched to fit; the labels are HTML, and so keep their size on a phone.
The colours are Okabe and Ito's, and lines differ by their dashes as well.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby

from markupsafe import Markup

from thresher.console import formatting

Values = Sequence[float | None]
Series = Mapping[str, Values]
Say = Callable[[float | None], str]

_WIDTH, _HEIGHT = 1000, 100
_COLOURS = 7
_FEWEST_SLOTS = 12  # so that two or three bars do not become slabs
_BY_TONE = {"good": (0, 2), "warn": (1,), "bad": (5, 3), "held": (3,), "busy": (4,)}


def sparkline(values: Values, label: str, top: float | None = None) -> Markup:
    """Draw a trend the size of a word: bars from zero, with the newest at the right."""
    known = [value for value in values if value is not None]
    if not known:
        return Markup('<span class="muted">–</span>')
    title = f"{label}: {', '.join(map(formatting.number, known))}"
    slots, top = max(len(values), _FEWEST_SLOTS), top or max(known) or 1
    marks = "".join(
        f"M{slot}.1 {_HEIGHT}v-{value / top * _HEIGHT:.1f}h.8V{_HEIGHT}"
        for slot, value in enumerate(values, slots - len(values))
        if value
    )
    return Markup(
        '<svg class="spark s0" viewBox="0 0 {} {}" preserveAspectRatio="none" role="img">'
        '<title>{}</title><path d="{}"/></svg>'
    ).format(slots, _HEIGHT, title, marks)


def lines(labels: Sequence[str], series: Series, title: str, *, shares: bool = False) -> Markup:
    """Draw a line for each series, broken where a value is None. `shares` run from 0 to 1."""
    top = 1 if shares else _round_up(value or 0 for values in series.values() for value in values)
    marks = (
        Markup('<g class="{}"><title>{}</title>{}</g>').format(colour, name, _line(values, top))
        for (name, values), colour in zip(series.items(), _colours(series), strict=True)
    )
    say = formatting.percent if shares else formatting.number
    return _figure("lines", title, labels, series, marks, top, say)


def bars(labels: Sequence[str], series: Series, title: str) -> Markup:
    """Draw a bar for each label, stacked from the series in their order."""
    spare = max(_FEWEST_SLOTS - len(labels), 0)
    columns = list(zip(*series.values(), strict=True))
    top = _round_up(sum(value or 0 for value in column) for column in columns)
    slot, colours, marks = _WIDTH / (len(labels) + spare), _colours(series), []
    for place, (label, column) in enumerate(zip(labels, columns, strict=False)):
        y = float(_HEIGHT)
        for name, colour, value in zip(series, colours, column, strict=True):
            if value:
                height = value / top * _HEIGHT
                y -= height
                marks.append(
                    Markup(
                        '<rect class="{}" x="{:.1f}" y="{:.2f}" width="{:.1f}" height="{:.2f}">'
                        "<title>{}: {} {}</title></rect>"
                    ).format(
                        *(colour, (place + 0.12) * slot, y, slot * 0.76, height),
                        *(label, formatting.number(value), name),
                    )
                )
    return _figure("bars", title, labels, series, marks, top, formatting.number, spare)


def _colours(series: Series) -> list[str]:
    """Choose each series' class. One named for a state has that state's colour, if it is free."""
    chosen: dict[str, int] = {}
    for name in series:
        if left := [n for n in _BY_TONE.get(formatting.tone(name), ()) if n not in chosen.values()]:
            chosen[name] = left[0]
    free = (n for n in range(len(series) + _COLOURS) if n not in chosen.values())
    return [f"s{(chosen[name] if name in chosen else next(free)) % _COLOURS}" for name in series]


def _round_up(values: Iterable[float]) -> float:
    """Return a top for the axis whose half is a round number too."""
    most = max(max(values, default=0), 2)
    power = 10.0 ** math.floor(math.log10(most))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= most)


def _line(values: Values, top: float) -> Markup:
    step = _WIDTH / max(len(values) - 1, 1)
    strokes, dots = [], []
    for missing, stretch in groupby(enumerate(values), lambda pair: pair[1] is None):
        if not missing:
            points = [f"{n * step:.1f} {_HEIGHT * (1 - (y or 0) / top):.1f}" for n, y in stretch]
            strokes.append("M" + "L".join(points))
            dots.append(f"M{points[-1]}h0")
    return Markup('<path d="{}"/><path class="dot" d="{}"/>').format(
        "".join(strokes), "".join(dots)
    )


def _each(pattern: str, items: Iterable[object]) -> Markup:
    return Markup().join(Markup(pattern).format(item) for item in items)


def _figure(
    kind: str,
    title: str,
    labels: Sequence[str],
    series: Series,
    marks: Iterable[Markup],
    top: float,
    say: Say,
    spare: int = 0,
) -> Markup:
    if spare:  # few enough to name each bar
        ticks = [*labels, *[""] * spare]
    else:
        middle = [labels[len(labels) // 2]] if len(labels) % 2 or len(labels) > 20 else []
        ticks = list(dict.fromkeys([*labels[:1], *middle, *labels[-1:]])) if labels else []
    rows = (
        Markup('<th scope="row">{}</th>').format(label)
        + _each('<td class="num">{}</td>', (say(values[n]) for values in series.values()))
        for n, label in enumerate(labels)
    )
    return Markup(
        '<figure class="chart {kind}"><figcaption><strong>{title}</strong>{legend}</figcaption>'
        '<div class="y" aria-hidden="true">{scale}</div>'
        '<svg viewBox="0 0 {w} {h}" preserveAspectRatio="none" role="img" aria-label="{title}">'
        '<path class="grid" d="M0 0H{w}M0 {half}H{w}M0 {h}H{w}"/>{marks}</svg>'
        '<div class="x {spread}" aria-hidden="true">{ticks}</div>'
        '<details><summary>Show the figures</summary><div class="scroller" tabindex="0">'
        "<table><thead><tr><td></td>{heads}</tr></thead><tbody>{rows}</tbody></table>"
        "</div></details></figure>"
    ).format(
        kind=kind,
        title=title,
        legend=_each(
            '<span class="key {0[0]}"><svg viewBox="0 0 22 10" aria-hidden="true">'
            '<path d="M0 5H22"/></svg>{0[1]}</span>',
            zip(_colours(series), series, strict=True),
        ),
        scale=_each("<span>{}</span>", map(say, (top, top / 2, 0))),
        w=_WIDTH,
        h=_HEIGHT,
        half=_HEIGHT // 2,
        marks=Markup().join(marks),
        spread="each" if spare else "ends",
        ticks=_each("<span>{}</span>", ticks),
        heads=_each('<th scope="col" class="num">{}</th>', series),
        rows=_each("<tr>{}</tr>", rows),
    )
