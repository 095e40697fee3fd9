// The ways to move a list that does not scroll, and which of them a list listens to.
// A script's event has no default action, so it does only what the page's handlers make of it.

const NOTCH = 120 // pixels
const BUBBLING = {bubbles: true, cancelable: true, composed: true}
const TAKES_KEYS = '[tabindex], [role=grid], [role=treegrid], [role=listbox], [role=tree]'
const HOLDS_A_VALUE = `input, select, textarea, [contenteditable], [role=radiogroup], [role=radio],
    [role=slider], [role=spinbutton], [role=tablist], [role=tab]`

// An input's `event(size)` goes forward or back by the sign, and nowhere at 0. Its `amount` is how
// many to send to a screen of that many lines, where `fitting` seem to move it by half.
const wheel = type => ({
    name: 'the wheel',
    telling: ['deltaY', 'wheelDelta', 'wheelDeltaY'],
    amount: (lines, fitting) => Math.min(Math.floor(fitting) || Math.max(fitting, 0.25), lines),
    // Not at what is in a row, which may be a map or a field with a wheel of its own.
    target: path => path[0],
    event: size =>
        new WheelEvent(type, {...BUBBLING, deltaY: size * NOTCH, wheelDeltaY: -size * NOTCH}),
})

const keys = (codes, amount) => ({
    name: 'keys',
    telling: ['key', 'code', 'keyCode', 'which'],
    amount,
    target(path) {
        const takers = path.filter(outer => outer.matches(TAKES_KEYS) && outer != document.body)
        const around = takers.find(outer => outer != path[0]) ?? path[1] ?? path[0]
        const active = around.getRootNode().activeElement
        const target = [
            around.contains(active) && active.matches(TAKES_KEYS) && active,
            takers[0]?.tabIndex >= 0 && takers[0],
            ...around.querySelectorAll(
                ':is([role^=grid], [role=row], [role=option])[tabindex="0"]',
            ),
            takers[0],
        ].find(Boolean)
        return target?.closest(HOLDS_A_VALUE) ? null : target
    },
    prepare: target => target.focus({preventScroll: true}),
    event(size) {
        const [key, keyCode] = size ? Object.entries(codes)[+(size > 0)] : ['Unidentified', 0]
        return new KeyboardEvent('keydown', {...BUBBLING, key, code: key, keyCode, which: keyCode})
    },
})

// In the order in which they are tried.
const INPUTS = [
    wheel('wheel'),
    wheel('mousewheel'),
    keys({ArrowUp: 38, ArrowDown: 40}, lines => Math.ceil(lines / 2)),
    keys({PageUp: 33, PageDown: 34}, () => 1),
]

// `path` leads up from an item, which a handler may since have replaced.
function targetOf(input, path) {
    const at = path.findIndex(element => element.isConnected)
    const successor =
        at == 1 && shownChildren(path[1]).find(child => nameOf(child) == nameOf(path[0]))
    return at >= 0 && input.target([successor, ...path.slice(at)].filter(Boolean))
}

function pushList(list, items, input, amount) {
    const item = items[items.length >> 1]?.element ?? list.holder
    const path = [item, ...ancestorsOf(item)]
    for (let left = Math.abs(amount); left > 0; left--) {
        const target = targetOf(input, path)
        if (!target) return
        input.prepare?.(target)
        target.dispatchEvent(input.event(Math.sign(amount) * Math.min(left, 1)))
    }
}

// Sends each an event that goes nowhere, and sees whether a handler asks where it goes.
function inputsOf(list, {holding}) {
    const item = shownChildren(list.holder).find(child => holding.has(child))
    const path = item ? [item, ...ancestorsOf(item)] : []
    return INPUTS.filter(input => {
        const target = targetOf(input, path),
            event = input.event(0),
            listeners = []
        if (!target) return false
        for (const name of input.telling) {
            const value = event[name]
            const get = () => (listeners.push(event.currentTarget), value)
            Object.defineProperty(event, name, {get})
        }
        target.dispatchEvent(event)
        return listeners.some(listener => mayMoveTheList(listener, path, list))
    })
}

// A handler on what scrolls by itself only makes that smooth, unless the rows have a box within it.
function mayMoveTheList(listener, path, {scroller, direction}) {
    const isRoot = scroller == rootScroller()
    const scrolls = isRoot
        ? direction.extent(scroller) > innerHeight + 1
        : getComputedStyle(scroller).overflowY != 'hidden'
    const inner = path.slice(1, path.indexOf(isRoot ? document.body : scroller))
    const clips = box =>
        /hidden|clip/.test(getComputedStyle(box).overflowY) &&
        (box.scrollHeight > box.clientHeight + 1 || setLength(box, 'height') > 0)
    const outer = [window, document, ...path.slice(inner.length + 1)]
    return !scrolls || !outer.includes(listener) || inner.some(clips)
}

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
            const isDrawn = () => this.#placeholders(items) <= this.#placeholders(this.#first)
            if (isStill && moved < 2 && isDrawn()) return this.#end('returned')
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

    #placeholders(items) {
        return items.filter(item => this.#list.isPlaceholder(item)).length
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
