// Scrolls through a list that draws only the rows in sight, a screen at a time.

class Sweep extends RowCollector {
    #offset // of the last screen that was kept
    #hasBegun = false
    #retries = 0
    #stalls = 0
    #rewrites = 0 // screens on which every row had changed since the last, as live prices do

    constructor(list) {
        super(list)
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
        if (!this.screen) {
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
            moved = start - this.#offset,
            isLast = direction.left(scroller) < length
        if (!this.isDrawn(surveyed, {items, shift, length, moved, blank, isLast, isBusy}))
            return {state: 'waiting', grew}
        const back = shift === undefined ? this.#wayBack(start, length) : undefined
        if (back !== undefined) return {...this.#scrollTo(back), grew}
        this.keep(items, shift ?? 0, surveyed)
        this.#hasBegun = true
        this.#retries = 0
        this.#stalls = start == this.#offset ? this.#stalls + 1 : 0
        this.#offset = start
        if (isAtTheEnd || direction.left(scroller) < extent - this.goal + 1) {
            this.isOver = true
            this.endedAt = extent
            this.screen = null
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
            sent = Math.min(start, this.screen.target)
        const reaches = offset => this.inSight.some(row => row.end > offset + 1)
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
        return this.awaitScreen({target})
    }

    // How far the rows of the last screen have moved in the list. Undefined if none is in sight.
    #shiftOf(items) {
        const shifts = items.flatMap(item =>
            this.inSight.filter(row => row.key == item.key).map(row => item.start - row.start),
        )
        return [...new Set(shifts)]
            .sort((a, b) => Math.abs(a) - Math.abs(b))
            .find(shift => {
                const pairs = items
                    .map(item => [item, this.inSight.find(row => isAt(item, row, shift))])
                    .filter(([, row]) => row)
                return (
                    pairs.filter(([item, row]) => item.key == row.key).length * 2 >=
                    Math.max(pairs.length, 1)
                )
            })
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

    // Each row goes back to its own section, where the page keeps those. Or else all go to `first`.
    restore(copies, first) {
        const rows = this.rowsInOrder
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
