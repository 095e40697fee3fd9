// Moves through a list by the wheel or by keys. Nothing tells its place, so screens must overlap.

// Waits are counted in looks, between which the page has always run, however busy the machine.
const LOOK = 50 // milliseconds
// A list is at its end after a push in vain for each of these waits.
const WAITS_AT_THE_END = [SHORT_PATIENCE, PATIENCE, SHORT_PATIENCE],
    WAITS_ON_TRIAL = [3 * LOOK, LOOK, SHORT_PATIENCE]

class Walk extends Gathering {
    isOver = false
    #inputs
    #firstCount // of the items in the frozen page
    #replaced // their elements, and those that the list keeps in reserve
    #drawn // those of the last screen that was kept, with any that stay in their places
    #hasMore = false
    #sign = -1 // it goes to the start first
    #fitting // how much of the input moves it by half a screen, once that is known
    #sent = 0 // since the last screen that was kept
    #stalls = 0
    #retries = 0

    constructor(list, inputs, surveyed) {
        super(list)
        this.#inputs = inputs
        this.#drawn = this.#items(surveyed)
        this.#firstCount = longestRun(this.#drawn).length
        const isSpare = child => surveyed.holding.has(child) && !showsContent(child)
        const spare = list.known.flatMap(shownChildren).filter(isSpare)
        this.#replaced = [...this.#drawn.map(item => item.element), ...spare]
    }

    get hasMoreRows() {
        return this.rows.length > this.#firstCount
    }

    // Keeps the screen in sight and pushes on, or else waits for it to be drawn.
    advance(surveyed, {isBusy, mayGrow}) {
        let items = longestRun(this.#items(surveyed))
        if (!this.screen) {
            this.keep(items, 0, surveyed)
            return this.inSight.length ? this.#push(items) : this.#end()
        }
        if (isBusy && !mayGrow) return this.#end()
        const {screen, inSight} = this,
            shift = this.#shiftOf(items)
        const isMoving = shift !== screen.shift,
            moved = -this.#sign * shift
        const waited = (screen.waited += isBusy ? 0 : LOOK)
        screen.shift = shift
        screen.wasBusy ||= isBusy
        if (shift === undefined) return waited < PATIENCE ? {state: 'waiting'} : this.#back(items)
        const hasShrunk = moved && lengthOf(items) < lengthOf(inSight) - 2 * usualSize(inSight)
        if ((isMoving || hasShrunk) && waited < PATIENCE) return {state: 'waiting'}
        if (moved < 2) return this.#stall(items)

        const drawn = items
        items = drawn.filter(item => !this.#isFixed(item, drawn))
        const hasNewRows = items.some(item => !inSight.some(row => isAt(item, row, shift)))
        const length = lengthOf(items),
            isLast = this.list.isAStandIn(this.#sign > 0 ? items.at(-1) : items[0])
        const terms = {items, shift, length, moved: 0, blank: 0, isLast, isBusy}
        if (hasNewRows && !this.isDrawn(surveyed, terms)) return {state: 'waiting'}
        this.keep(items, shift, surveyed)
        this.#drawn = drawn
        this.#hasMore ||= hasNewRows
        // A move that ends at an end of the list is shorter than its input.
        if (this.#sent > 0)
            this.#fitting = Math.min(this.#fitting ?? Infinity, (this.#sent * length) / 2 / moved)
        this.#sent = this.#stalls = this.#retries = 0
        if (this.#cutALoop()) return this.#end()
        return {...this.#push(items), grew: hasNewRows && screen.wasBusy}
    }

    // Puts its rows into a copy of the frozen page.
    restore(copies) {
        const old = this.#replaced.map(element => copies.get(element)).filter(Boolean)
        for (const row of this.rowsInOrder) old[0]?.before(row.copy.cloneNode(true))
        old.forEach(copy => copy.remove())
    }

    // With their places in the box, since a handler may move them by scrolling it.
    #items(surveyed) {
        const {direction, scroller} = this.list
        const offset = scroller == rootScroller() ? 0 : direction.offset(scroller)
        return this.list.items(surveyed).map(item => ({
            ...item,
            start: item.start - offset,
            end: item.end - offset,
            key: keyOf(item.element),
            number: numberOf(item.element),
        }))
    }

    // An input that only zooms, sorts or hides the rows has not moved the list.
    #shiftOf(items) {
        const shift = shiftBetween(this.inSight, items)
        if (shift !== undefined || this.#hasMore) return shift
        const keys = new Set(this.inSight.map(row => row.key))
        return items.every(item => keys.has(item.key)) ? 0 : undefined
    }

    // A header or a footer among the rows.
    #isFixed(item, items) {
        const isStill = end => {
            const isThere = other => item.key == other.key && Math.abs(item.start - other.start) < 1
            return item == items.at(end) && isThere(this.#drawn.at(end))
        }
        const isAlone = screen => screen.filter(other => other.key == item.key).length == 1
        return (isStill(0) || isStill(-1)) && isAlone(items) && isAlone(this.#drawn)
    }

    #push(items, amount = this.#inputs[0].amount(linesOf(this.inSight), this.#fitting ?? 1)) {
        const item = items[items.length >> 1]?.element ?? this.list.holder
        sendInput(this.#inputs[0], item, this.#sign * amount)
        this.#sent += amount
        return this.awaitAScreen({waited: 0, shift: 0})
    }

    // The list has not moved. A key may first have to take the selection across the screen.
    #stall(items) {
        const waits = this.#hasMore ? WAITS_AT_THE_END : WAITS_ON_TRIAL
        if (this.screen.waited < waits[this.#stalls]) return {state: 'waiting'}
        const {wasBusy} = this.screen
        if (this.#retries) return this.#retry(items) // it has come back, and is at no end
        if (this.#fitting < 1) this.#fitting = undefined // it may take only whole notches
        if (++this.#stalls == waits.length) {
            if (this.#sign > 0 && (this.#hasMore || this.#inputs.length == 1)) return this.#end()
            if (this.#sign > 0) this.#inputs.shift()
            this.#sign = -this.#sign
            this.#sent = this.#stalls = 0
            this.#fitting = undefined
            this.startOver()
        }
        const move = this.#push(items)
        this.screen.wasBusy = wasBusy
        return move
    }

    // No row is left of the last screen, so some may have been passed over.
    #back(items) {
        this.#fitting = Math.abs(this.#sent) / 2
        return this.#retry(items, -this.#fitting)
    }

    #retry(items, amount) {
        if (this.#retries++ < RETRIES) return this.#push(items, amount)
        const how = `a list that moves by ${this.#inputs[0].name} may have passed over some rows`
        throw new Unfinished(`${how}: none is left to tell its place. Read it with \`response\``)
    }

    // A list that begins again after its last row is kept once, from the row that it showed first.
    #cutALoop() {
        const rows = this.rowsInOrder,
            period = periodOf(rows, 2 * this.inSight.length)
        if (!period) return false
        const origin = rows.indexOf(this.rows[0]) % period
        this.rows = rows.slice(0, period)
        const length = rows[period].place.start - rows[0].place.start
        for (const row of this.rows.slice(0, origin)) row.place.start += length
        return true
    }

    #end() {
        this.isOver = true
        return {state: 'waiting'}
    }
}
