// Moves through a list by the wheel or by keys. Nothing tells its place, so screens must overlap.

// A list is at its end after a push in vain for each of these waits.
const WAITS_AT_THE_END = [SHORT_PATIENCE, PATIENCE, SHORT_PATIENCE],
    WAITS_AT_FIRST = [3 * LOOK, LOOK, PATIENCE]

class Walk extends RowCollector {
    isOver = false
    hasMoreRows = false // than the frozen page
    input = null // once a trial has shown that it moves the list
    #trials
    #frozen // the items of the frozen page
    #spare // the elements that the list keeps in reserve there
    #drawn // the items of the last screen that was kept, with any that stay in their places
    #sign = -1 // it goes to the start first
    #fitting // how much of the input moves it by half a screen, once that is known
    #sent = 0 // since the last screen that was kept
    #stalls = 0
    #retries = 0

    constructor(list, inputs, surveyed) {
        super(list)
        this.#trials = inputs.flatMap(input => [-1, 1].map(sign => new Trial(list, input, sign)))
        this.#frozen = this.#items(surveyed)
        const isSpare = child => surveyed.holding.has(child) && !showsContent(child)
        this.#spare = list.known.flatMap(shownChildren).filter(isSpare)
    }

    // Keeps the screen in sight and pushes on, or else waits for it to be drawn.
    advance(surveyed, {isBusy, mayGrow}) {
        let items = longestRun(this.#items(surveyed))
        if (isBusy && !mayGrow) return this.#end()
        if (!this.input) return this.#try(items, isBusy)
        if (!this.screen) {
            this.keep((this.#drawn = items), 0, surveyed)
            return this.inSight.length ? this.#push(items) : this.#end()
        }
        const {screen, inSight} = this,
            shift = shiftBetween(inSight, items)
        const isMoving = shift !== screen.shift,
            moved = -this.#sign * shift
        const waited = (screen.waited += isBusy ? 0 : LOOK)
        screen.shift = shift
        screen.wasBusy ||= isBusy
        if (shift === undefined && waited < PATIENCE) return {state: 'waiting'}
        if (shift === undefined) return this.#back(items, mayGrow)
        const hasShrunk = moved && lengthOf(items) < lengthOf(inSight) - 2 * usualSize(inSight)
        if ((isMoving || hasShrunk) && waited < PATIENCE) return {state: 'waiting'}
        if (moved < 2) return this.#stall(items, mayGrow)

        const drawn = items
        items = drawn.filter(item => !this.#isFixed(item, drawn))
        const hasNewRows = items.some(item => !inSight.some(row => isAt(item, row, shift)))
        const length = lengthOf(items),
            isLast = this.list.isPlaceholder(this.#sign > 0 ? items.at(-1) : items[0])
        const terms = {items, shift, length, moved: 0, blank: 0, isLast, isBusy}
        if (hasNewRows && !this.isDrawn(surveyed, terms)) return {state: 'waiting'}
        this.keep(items, shift, surveyed)
        this.#drawn = drawn
        this.hasMoreRows ||= hasOtherRows(this.inSight, this.#frozen)
        // A move that ends at an end of the list is shorter than its input.
        if (this.#sent > 0)
            this.#fitting = Math.min(this.#fitting ?? Infinity, (this.#sent * length) / 2 / moved)
        this.#sent = this.#stalls = this.#retries = 0
        if (this.#cutLoop()) return this.#end()
        return {...this.#push(items), grew: hasNewRows && screen.wasBusy}
    }

    // Puts its rows into a copy of the frozen page. A row there gives way only to itself.
    restore(copies) {
        const likeness = likenesses(this.#frozen, this.rows)
        const old = this.#frozen.filter((item, at) => likeness[at] || this.list.isPlaceholder(item))
        const place = copies.get((old[0] ?? this.#frozen[0]).element)
        for (const row of this.rowsInOrder) place?.before(row.copy.cloneNode(true))
        for (const element of [...old.map(item => item.element), ...this.#spare])
            copies.get(element)?.remove()
    }

    #try(items, isBusy) {
        const at = this.#trials.findIndex(trial => !trial.outcome),
            trial = this.#trials[at]
        if (!trial) return this.#end()
        const move = trial.advance(items, isBusy)
        if (trial.outcome == 'returned') {
            this.input = trial.input
            const isAtTheStart = trial.sign > 0 && this.#trials[at - 1].outcome == 'stayed'
            if (isAtTheStart) this.#sign = 1
        }
        return move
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

    // A header or a footer among the rows.
    #isFixed(item, items) {
        const isStill = end => {
            const isThere = other => item.key == other.key && Math.abs(item.start - other.start) < 1
            return item == items.at(end) && isThere(this.#drawn.at(end))
        }
        const isAlone = screen => screen.filter(other => other.key == item.key).length == 1
        return (isStill(0) || isStill(-1)) && isAlone(items) && isAlone(this.#drawn)
    }

    #push(items, amount = this.input.amount(linesOf(this.inSight), this.#fitting ?? 1)) {
        pushList(this.list, items, this.input, this.#sign * amount)
        this.#sent += amount
        return this.awaitScreen({waited: 0, shift: 0})
    }

    // The list has not moved. A key may first have to take the selection across the screen.
    #stall(items, mayGrow) {
        const waits = this.hasMoreRows ? WAITS_AT_THE_END : WAITS_AT_FIRST
        if (this.screen.waited < waits[this.#stalls]) return {state: 'waiting'}
        const {wasBusy} = this.screen
        if (this.#retries) return this.#retry(items, mayGrow) // it has come back, and is at no end
        if (this.#fitting < 1) this.#fitting = undefined // it may take only whole notches
        if (++this.#stalls == waits.length) {
            if (this.#sign > 0) return this.#end()
            this.#sign = 1
            this.#sent = this.#stalls = 0
            this.#fitting = undefined
            this.startOver()
        }
        const move = this.#push(items)
        this.screen.wasBusy = wasBusy
        return move
    }

    // No row is left of the last screen, so some may have been passed over.
    #back(items, mayGrow) {
        this.#fitting = Math.abs(this.#sent) / 2
        return this.#retry(items, mayGrow, -this.#fitting)
    }

    #retry(items, mayGrow, amount) {
        if (this.#retries++ < RETRIES) return this.#push(items, amount)
        if (!mayGrow) return this.#end()
        throw new Unfinished(
            `a list that moves by ${this.input.name} may have passed over some rows. Start from ` +
                'the URL of its data, or accept the rows that were found with `scroll: {times: 1}`',
        )
    }

    // A list that begins again after its last row is kept once, from the row that it showed first.
    #cutLoop() {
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
