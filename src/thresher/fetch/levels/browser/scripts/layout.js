// Where things lie along the direction in which a list scrolls.

class Direction {
    constructor(isVertical, sign) {
        Object.assign(this, {isVertical, sign})
        this.sides = isVertical ? ['top', 'bottom'] : ['left', 'right']
        this.size = isVertical ? 'height' : 'width'
        this.farSide = this.sides[sign > 0 ? 1 : 0]
    }

    get reversed() {
        return new Direction(this.isVertical, -this.sign)
    }

    // In the window's pixels, and growing in this direction.
    along(box) {
        const [near, far] = this.sides.map(side => box[side] * this.sign)
        return {start: Math.min(near, far), end: Math.max(near, far)}
    }

    span(element) {
        return this.along(boxOf(element))
    }

    // The part of a scroller that is in sight.
    sight(scroller) {
        if (scroller == rootScroller())
            return this.along(new DOMRect(0, 0, innerWidth, innerHeight))
        const {left, top} = boxOf(scroller),
            {clientLeft, clientTop, clientWidth, clientHeight} = scroller
        return this.along(
            new DOMRect(left + clientLeft, top + clientTop, clientWidth, clientHeight),
        )
    }

    offset(scroller) {
        return this.sign * (this.isVertical ? scroller.scrollTop : scroller.scrollLeft)
    }
    extent(scroller) {
        return this.isVertical ? scroller.scrollHeight : scroller.scrollWidth
    }

    // How much further it can scroll. One that starts at its bottom or right counts down from 0.
    left(scroller) {
        const {flexDirection, direction} = getComputedStyle(scroller),
            {start, end} = this.sight(scroller)
        const countsDown = this.isVertical ? flexDirection == 'column-reverse' : direction == 'rtl'
        const isFromZero = countsDown == this.sign < 0
        return (isFromZero ? this.extent(scroller) - (end - start) : 0) - this.offset(scroller)
    }

    scrollTo(scroller, offset) {
        scroller.scrollTo({[this.sides[0]]: this.sign * offset, behavior: 'instant'})
    }

    scrolls(box) {
        const length = this.isVertical ? box.clientHeight : box.clientWidth
        const more = this.extent(box) - length
        if (more <= 1 || !length || box == document.documentElement) return false
        const overflow = this.isVertical ? 'overflowY' : 'overflowX'
        // The body's overflow is the window's, unless the root has its own.
        if (box == document.body && getComputedStyle(box.parentElement)[overflow] == 'visible')
            return false
        const how = getComputedStyle(box)[overflow]
        // A box with scroll bars of its own making hides the browser's.
        return /auto|scroll/.test(how) || (how == 'hidden' && this.isVertical && more > length / 2)
    }
}

const rootScroller = () => document.scrollingElement ?? document.documentElement
const showsContent = element => isRendered(element) && hasContent(element)
const isPinned = element => /sticky|fixed/.test(getComputedStyle(element).position)

function boxOf(element) {
    const box = element.getBoundingClientRect()
    if (box.width || box.height || getComputedStyle(element).display != 'contents') return box
    const range = document.createRange()
    range.selectNodeContents(element)
    return range.getBoundingClientRect()
}

// A length that the page has set, unlike one that comes of an element's content or neighbours.
function setLength(element, name) {
    const computed = element.computedStyleMap?.().get(name),
        inline = element.style?.getPropertyValue(name)
    return computed?.unit == 'px' ? computed.value : /px$/.test(inline) ? parseFloat(inline) : 0
}

// The blank space that the page keeps beyond an item, as it does for rows that it has not drawn.
function spaceBeyond(item, scroller, direction) {
    const start = direction.span(item).end,
        {size, farSide} = direction
    const sizes = [size, `min-${size}`, 'flex-basis'],
        margins = [`padding-${farSide}`, `margin-${farSide}`]
    let end = start,
        isByScript = false,
        nextContent = Infinity
    const reach = (far, element) => {
        if (Math.min(far, nextContent) <= end) return
        end = Math.min(far, nextContent)
        isByScript ||= [...sizes, ...margins, 'transform'].some(name =>
            element.style?.getPropertyValue(name),
        )
    }
    const reachAround = element => {
        const span = direction.span(element),
            padding = setLength(element, margins[0])
        const margin = element.style?.getPropertyValue(margins[1])
            ? setLength(element, margins[1])
            : 0
        const sized = span.start + Math.max(...sizes.map(name => setLength(element, name)))
        reach(Math.min(Math.max(sized, end + padding), span.end) + margin, element)
    }
    reachAround(item)
    for (
        let inner = item, outer;
        inner != scroller && (outer = shownParent(inner));
        inner = outer
    ) {
        const others = shownChildren(outer)
            .filter(other => other != inner)
            .map(element => ({element, ...direction.span(element)}))
            .filter(
                other =>
                    other.end > start + 1 && other.end > other.start && !isPinned(other.element),
            )
        for (const other of others) {
            const isNearer = other.start >= start - 1 && other.start < nextContent
            if (isNearer && showsContent(other.element)) nextContent = other.start
        }
        for (const other of others) {
            if (other.start < nextContent && !showsContent(other.element))
                reach(other.end, other.element)
        }
        if (outer != scroller) reachAround(outer)
        else if (scroller != rootScroller() && others.every(other => other.start >= start - 1)) {
            const last = direction.sight(scroller).end + direction.left(scroller)
            end = Math.max(end, Math.min(last, nextContent))
        }
        if (nextContent < Infinity) break
    }
    return {start, end, size: end - start, isByScript}
}
