// Scrolls through a list that draws only the rows in sight, and keeps a copy of each.

const PATIENCE = 1500,
    LONG_PATIENCE = 5000,
    SHORT_PATIENCE = 300 // milliseconds
const STAND_IN = /(^|[^a-z])(skeleton|placeholder|shimmer|loading)([^a-z]|$)/i
const RETRIES = 4

const sizeOf = span => span.end - span.start
const usualSize = items => items.map(sizeOf).sort((a, b) => a - b)[items.length >> 1]
const lastOf = items => items.reduce((last, item) => (item.end >= last.end ? item : last), items[0])
const isAt = (item, row, shift) =>
    Math.abs(item.start - row.start - shift) < Math.min(sizeOf(item), sizeOf(row)) / 2 &&
    Math.abs(item.side - row.side) < 20

const elementCount = element => elementsIn(element.shadowRoot ?? element).length

// One picture in an item that is loading says nothing of the item.
const isNamedAStandIn = ({element}) =>
    [element, ...element.children].some(
        part =>
            (part.getAttribute('aria-busy') == 'true' ||
                STAND_IN.test(part.getAttribute('class') ?? '')) &&
            textOf(part) == textOf(element),
    )

class Unfinished extends Error {}

class Sweep {
    rows = []
    bytes = 0
    hasLostRows = false
    #inSight = [] // the rows of the last screen that was kept
    #keys = new Set()
    #fewestElements
    #drift = 0 // how far the list has moved its rows, as it learns their sizes
    #offset // of the last screen that was kept
    #hasBegun = false
    #retries = 0
    #stalls = 0
    #rewrites = 0 // screens on which every row had changed since the last, as live prices do
    #unfilled = 0
    #screen = null // the wait for the one that is now in sight
    // For each sign that a screen is not yet drawn, how many more times to wait in vain for it.
    #waits = {unchanged: 1, repeated: 2, smaller: 2, gap: 2, stuck: Infinity, standIn: Infinity}

    constructor(list) {
        this.list = list
        this.goal = list.direction.extent(list.scroller)
        this.#offset =
            list.direction.offset(list.scroller) - list.direction.reversed.left(list.scroller)
    }

    // Whether there is more to scroll through. `mayGrow` takes in what the list has added since.
    isDue(mayGrow) {
        const extent = this.list.direction.extent(this.list.scroller)
        return !this.isOver || (mayGrow && Math.abs(extent - this.endedAt) > 1)
    }

    // Keeps the screen in sight and scrolls to the next, or else waits for it to be drawn.
    advance(surveyed, {isBusy, mayGrow}) {
        const {direction, scroller} = this.list,
            length = sizeOf(direction.sight(scroller))
        const extent = direction.extent(scroller),
            grew = mayGrow && extent - this.goal > length / 2
        if (mayGrow) this.goal = extent
        if (!this.#screen) {
            this.isOver = false
            if (scroller != rootScroller()) reveal({element: scroller})
            return {...this.#scrollTo(this.#offset), grew}
        }
        const start = direction.offset(scroller),
            sight = {start, end: start + length}
        const drawn = this.list.items(surveyed)
        const items = drawn.filter(item => item.end > sight.start + 1 && item.start < sight.end - 1)
        for (const item of items) item.key = keyOf(item.element)
        const shift = this.#shiftOf(items),
            isAtTheEnd = direction.left(scroller) < 1
        const blank = this.#blankIn(drawn, sight),
            empties = this.#emptyRows(items, surveyed)
        if (!this.#isDrawn({items, sight, shift, blank, empties, isBusy}))
            return {state: 'waiting', grew}
        const back = shift === undefined ? this.#wayBack(start, length) : undefined
        if (back !== undefined) return {...this.#scrollTo(back), grew}
        this.#keep(items, shift ?? 0, surveyed)
        this.#stalls = start == this.#offset ? this.#stalls + 1 : 0
        this.#offset = start
        if (isAtTheEnd || direction.left(scroller) < extent - this.goal + 1) {
            this.isOver = true
            this.endedAt = extent
            this.#screen = null
            return {state: 'waiting', grew}
        }
        if (this.#stalls > RETRIES)
            throw new Unfinished('a list that draws only the rows in sight does not scroll')
        // The last row in sight begins the next screen.
        const step = items.at(-1)?.start - start
        return {
            ...this.#scrollTo(start + (step > (blank ? 1 : length / 4) ? step : length / 2)),
            grew,
        }
    }

    // Where to look again, if rows may have been passed over. A list that learns the sizes of its
    // rows can end up far from where it was sent.
    #wayBack(start, length) {
        const {direction, scroller} = this.list
        const before = direction.reversed.left(scroller),
            sent = Math.min(start, this.#screen.target)
        const reaches = offset => this.#inSight.some(row => row.end > offset + 1)
        const isInDoubt = this.#hasBegun
            ? reaches(sent) || start - this.#offset > length
            : before >= 1
        if (!isInDoubt || (this.#rewrites >= 2 && reaches(start))) return
        if (this.#retries++ < RETRIES)
            return this.#hasBegun ? (this.#offset + sent) / 2 : start - before
        // Rows that are in their places, with other text, have only changed.
        if (!reaches(start))
            throw new Unfinished('a list that draws only the rows in sight jumps over some')
        this.#rewrites++
    }

    #scrollTo(target) {
        this.list.direction.scrollTo(this.list.scroller, target)
        this.#screen = {target, since: performance.now(), signs: new Set()}
        return {state: 'scrolled'}
    }

    // How far the rows of the last screen have moved in the list. Undefined if none is in sight.
    #shiftOf(items) {
        const shifts = items.flatMap(item =>
            this.#inSight.filter(row => row.key == item.key).map(row => item.start - row.start),
        )
        return [...new Set(shifts)]
            .sort((a, b) => Math.abs(a) - Math.abs(b))
            .find(shift => {
                const pairs = items
                    .map(item => [item, this.#inSight.find(row => isAt(item, row, shift))])
                    .filter(([, row]) => row)
                return (
                    pairs.filter(([item, row]) => item.key == row.key).length * 2 >=
                    Math.max(pairs.length, 1)
                )
            })
    }

    // Or else waited for long enough. Throws if rows are surely missing.
    #isDrawn({items, sight, shift, blank, empties, isBusy}) {
        const screen = this.#screen,
            usual = usualSize(items)
        const isKnown = item =>
            this.#inSight.some(row => row.key == item.key && isAt(item, row, shift))
        const fresh = items.filter(item => !isKnown(item)),
            keys = fresh.map(item => item.key)
        const text = items.map(item => item.key).join()
        const standIns = empties + fresh.filter(item => this.list.isAStandIn(item)).length,
            unfilled = fresh.length ? 0 : blank
        const signs = Object.entries({
            unchanged: this.rows.length && (screen.text ??= text) == text,
            repeated:
                keys.some((key, at) => this.#keys.has(key) || keys.indexOf(key) < at) ||
                (!fresh.length && sight.start - this.#offset > usual),
            smaller: fresh.some(item => elementCount(item.element) < this.#fewestElements),
            gap:
                blank ||
                items.some((item, at) => at && item.start - items[at - 1].end > 0.9 * usual),
            stuck: unfilled,
            standIn: standIns,
        })
            .filter(([sign, shows]) => shows && this.#waits[sign] > 0)
            .map(([sign]) => sign)
        if (isBusy) screen.since = performance.now()
        signs.forEach(sign => screen.signs.add(sign))
        const patience = standIns || unfilled > sizeOf(sight) / 2 ? LONG_PATIENCE : PATIENCE
        if (signs.length && performance.now() - screen.since < patience) return false
        for (const sign of screen.signs) {
            const left = this.#waits[sign]
            this.#waits[sign] = signs.includes(sign) ? left - 1 : Math.max(left, 2)
        }
        // A list may end in a spinner, or in some room to spare.
        const isLast = this.list.direction.left(this.list.scroller) < sizeOf(sight)
        if ((this.#unfilled += unfilled) > sizeOf(sight) || standIns > (isLast ? 1 : 0)) {
            throw new Unfinished('a list that draws only the rows in sight left some of them blank')
        }
        return true
    }

    // How many of the source's rows stand among those in sight, but have nothing in them.
    #emptyRows(items, {holding}) {
        if (!items.length) return 0
        const {direction, known} = this.list,
            usual = usualSize(items)
        const [first, last] = [items[0], items.at(-1)].map(
            item => direction.span(item.element).start,
        )
        return known
            .flatMap(shownChildren)
            .filter(child => holding.has(child) && !hasContent(child))
            .map(child => direction.span(child))
            .filter(span => span.start > first && span.start < last && sizeOf(span) > 0.9 * usual)
            .length
    }

    // How much of the screen is kept for rows that are not there.
    #blankIn(drawn, sight) {
        const {direction, scroller} = this.list
        if (!drawn.length) return sizeOf(sight)
        const ends = [
            [lastOf(drawn.filter(item => item.start < sight.end)), direction],
            [drawn.find(item => item.end > sight.start), direction.reversed],
        ]
        return Math.max(
            0,
            ...ends
                .filter(([item]) => item)
                .map(([item, toward]) => {
                    const space = spaceBeyond(item.element, scroller, toward),
                        shown = toward.sight(scroller)
                    const size = Math.min(space.end, shown.end) - Math.max(space.start, shown.start)
                    const isForRows = space.size > sizeOf(sight) / 2 || space.isByScript
                    return isForRows && size >= 0.9 * usualSize(drawn) ? size : 0
                }),
        )
    }

    #keep(items, shift, surveyed) {
        this.#drift += shift
        this.#hasBegun = true
        this.#retries = 0
        this.#fewestElements ??= items.length
            ? Math.min(...items.map(item => elementCount(item.element)))
            : undefined
        const before = this.#inSight
        this.#inSight = items
            .filter(item => !this.list.isAStandIn(item))
            .map(item => {
                let row = before.find(old => isAt(item, old, shift))
                if (!row)
                    this.rows.push(
                        (row = {
                            bytes: 0,
                            place: {start: item.start - this.#drift, side: item.side},
                        }),
                    )
                const copy = copyOfRow(item.element, surveyed),
                    bytes = new Blob([copy.outerHTML]).size
                this.bytes += bytes - row.bytes
                this.#keys.add(item.key)
                return Object.assign(row, item, {copy, bytes, holder: shownParent(item.element)})
            })
        // A row is lost if its element is used again, gone or emptied.
        this.hasLostRows ||=
            new Set(this.rows.map(row => row.element)).size < this.rows.length ||
            this.rows.some(({element}) => !element.isConnected || !hasContent(element))
    }

    // Each row goes back to its own section, where the page keeps those. Or else all go to `first`.
    restore(copies, first) {
        const rows = this.rows.toSorted((a, b) => bySight(a.place, b.place))
        const sections = rows
            .map(row => row.holder)
            .filter((holder, at, all) => holder != all[at - 1])
        const isKept =
            new Set(sections).size == sections.length &&
            sections.every(holder => copies.has(holder))
        for (const holder of new Set([...this.list.known, ...sections])) {
            const isHeader = child => isPinned(child) && !rows.some(row => row.element == child)
            const gone = shownChildren(holder).filter(child => !isCode(child) && !isHeader(child))
            gone.forEach(child => copies.get(child)?.remove())
        }
        for (const row of rows)
            (isKept ? copies.get(row.holder) : first).append(row.copy.cloneNode(true))
    }
}
