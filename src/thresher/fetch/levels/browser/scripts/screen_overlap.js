// How far a list has moved from one screen to the next, as told by its rows alone.

const MIN_LINES = 3

const linesOf = items => new Set(items.map(item => Math.round(item.start))).size
const lengthOf = items => (items.length ? lastOf(items).end - items[0].start : 0)

// Whether they stand one below another, unlike a map's markers or a carousel's slides.
function isColumn(items) {
    const column = items.filter(item => Math.abs(item.side - items[0].side) < 50)
    const isNext = (item, at) => at && Math.abs(item.start - column[at - 1].end) < sizeOf(item)
    return column.filter(isNext).length + 1 >= Math.max(MIN_LINES, linesOf(items) / 2)
}

// Leaves out the rows that a list parks far from those that it shows.
function longestRun(items) {
    const far = 10 * usualSize(items),
        runs = [[]]
    items.forEach((item, at) => {
        if (at && item.start - items[at - 1].end > far) runs.push([])
        runs.at(-1).push(item)
    })
    return runs.reduce((longest, run) => (run.length > longest.length ? run : longest))
}

// The texts, links and numbers that only one item of a screen has, each with that item.
function marksOf(items) {
    const marks = new Map()
    for (const item of items) {
        const own = [`key ${item.key}`, ...item.key.split('\n'), `number ${item.number}`]
        for (const mark of new Set(own)) marks.set(mark, marks.has(mark) ? null : item)
    }
    return new Map([...marks].filter(([, item]) => item))
}

// For each item, the share of its own texts that it has in common with the likest of `rows`.
function likenesses(items, rows) {
    const ownTexts = (item, marks) => item.key.split('\n').filter(text => marks.get(text) == item)
    const known = marksOf(rows),
        marks = marksOf(items)
    return items.map(item => {
        if (rows.some(row => row.key == item.key && row.number == item.number)) return 1
        const texts = ownTexts(item, marks),
            owners = texts.map(text => known.get(text)).filter(Boolean)
        // Of the shorter, since one of them may have been opened.
        const share = row =>
            owners.filter(owner => owner == row).length /
            Math.min(texts.length, ownTexts(row, known).length)
        return Math.max(0, ...owners.map(share))
    })
}

// A row that has moved, opened or changed a value is not another row.
const hasOtherRows = (items, rows) => likenesses(items, rows).some(likeness => likeness < 0.5)

// Undefined if the screens have no row in common. A row may have changed some of its values.
function shiftBetween(before, items) {
    const known = marksOf(before),
        marks = marksOf(items)
    const pairs = [...marks]
        .filter(([mark]) => known.has(mark))
        .map(([mark, item]) => ({item, row: known.get(mark)}))
    const shifts = new Set(pairs.map(({item, row}) => Math.round(item.start - row.start)))
    const fits = [...shifts].flatMap(shift => {
        const agreeing = pairs.filter(({item, row}) => isAt(item, row, shift))
        const same = new Set(agreeing.map(({item}) => item))
        const rowAt = item => before.find(row => isAt(item, row, shift))
        const others = items.filter(item => !same.has(item) && rowAt(item))
        const differing = others.filter(
            item => rowAt(item).key != item.key && marks.has(`key ${item.key}`),
        )
        const isSure = same.size > 1 || agreeing.some(({item, row}) => item.key == row.key)
        return isSure && same.size > differing.length ? [{shift, support: same.size}] : []
    })
    // Labels that stay in their places, as a header does, say nothing against a move.
    const moves = fits.filter(fit => fit.shift && (fit.support > 1 || fits.length == 1))
    const [best] = (moves.length ? moves : fits).sort((a, b) => b.support - a.support)
    return best?.shift ?? shiftByNumbers(before, items)
}

// Of two screens that only touch.
function shiftByNumbers(before, items) {
    if (items[0]?.number == before.at(-1)?.number + 1) return items[0].start - before.at(-1).end
    if (items.at(-1)?.number == before[0]?.number - 1) return items.at(-1).end - before[0].start
}

// After how many rows they begin again, if they do so for at least `least` rows.
function periodOf(rows, least) {
    const isAgain = (row, at) => row.key == rows[at].key && row.number == rows[at].number
    for (let period = 1; period <= rows.length - Math.max(least, MIN_LINES); period++) {
        if (isAgain(rows[period], 0) && rows.slice(period).every(isAgain)) return period
    }
}
