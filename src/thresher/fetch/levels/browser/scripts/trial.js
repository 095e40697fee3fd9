// Finds the input that moves a list. A list may change by itself, or only open the selected row,
// so a push must bring rows that were not there, and a push back must bring the first ones back.

// Waits are counted in looks, between which the page has always run, however busy the machine.
const LOOK = 50 // milliseconds
// There is a push for each wait: a key may first have to take the selection across the screen.
const WAITS_TO_LEAVE = [3 * LOOK, LOOK, SHORT_PATIENCE],
    WAITS_TO_RETURN = [PATIENCE, LOOK, SHORT_PATIENCE]

// Of one input, in one direction.
class Trial {
    outcome // once it is over: 'stayed', 'strayed' or 'returned'
    #list
    #first // the screen that it began with
    #hasLeft = false
    #sent = 0
    #stalls = 0
    #waited = 0
    #farthest = 0
    #fitting = 1
    #shift

    constructor(list, input, sign) {
        this.#list = list
        Object.assign(this, {input, sign})
    }

    advance(items, isBusy) {
        if (!this.#first) return this.#push((this.#first = items))
        const shift = shiftBetween(this.#first, items),
            moved = -this.sign * shift,
            isStill = shift === this.#shift && !isBusy
        this.#shift = shift
        if (this.#hasLeft) {
            if (isStill && moved < 2 && this.#standIns(items) <= this.#standIns(this.#first))
                return this.#end('returned')
        } else if ((shift === undefined || moved >= 2) && hasOtherRows(items, this.#first)) {
            this.#hasLeft = true
            this.#stalls = 0
            return this.#push(items, this.#sent)
        }
        const waits = this.#hasLeft ? WAITS_TO_RETURN : WAITS_TO_LEAVE
        if ((this.#waited += isBusy ? 0 : LOOK) < waits[this.#stalls]) return {state: 'waiting'}
        // It may have gone too far, and the next trial needs room to move.
        if (this.#hasLeft && shift === undefined) return this.#end('strayed')
        // A list may draw far more rows than are in sight.
        if (!this.#hasLeft && moved >= this.#farthest + 2) {
            this.#farthest = moved
            this.#fitting *= 2
            this.#stalls = 0
        } else if (++this.#stalls == waits.length) {
            return this.#end(this.#hasLeft ? 'strayed' : 'stayed')
        }
        return this.#push(items)
    }

    #standIns(items) {
        return items.filter(item => this.#list.isAStandIn(item)).length
    }

    #push(items, amount = this.input.amount(linesOf(this.#first), this.#fitting)) {
        pushList(this.#list, items, this.input, (this.#hasLeft ? -1 : 1) * this.sign * amount)
        this.#sent += amount
        this.#waited = 0
        return {state: 'scrolled'}
    }

    #end(outcome) {
        this.outcome = outcome
        return {state: 'waiting'}
    }
}
