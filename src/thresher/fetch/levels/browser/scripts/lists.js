// The lists that hold what the source reads, and the rows that they no longer show.

const DOWN = new Direction(true, 1),
    RIGHT = new Direction(false, 1)
// Where it is not known which elements are rows.
const ANY_ROWS = [{css: 'tr, li, [role=row], [style*=height] > *, [style*=transform] > *'}]

const MIN_LOST = 5 // fewer rows that all change are a carousel
const KEPT = blankDocument() // holds the copies of rows

let lists = []

// What the source reads, as the page now stands.
function survey(queries) {
    const shown = searchable()
    const isKnown = !queries.hasOtherRows && queries.rows.every(query => tryToFind(document, query))
    const rows = new Set(findShown(shown, isKnown ? queries.rows : ANY_ROWS))
    const holding = new Set()
    const hold = element => {
        for (; element && !holding.has(element); element = shownParent(element))
            holding.add(element)
    }
    const isOfARow = element => element && (rows.has(element) || isOfARow(shownParent(element)))
    const targets = [
        ...rows,
        ...findShown(shown, queries.lists).filter(element => !isOfARow(element)),
    ]
    targets.forEach(hold)
    return {rows, targets, holding, queries, isKnown}
}

// Enough to know an element again after the page has drawn it anew.
const nameOf = element =>
    [element.localName, element.getAttribute('id'), element.classList[0]]
        .join(' ')
        .replace(/\d+/g, '')

// Adds those that are new to `lists`.
function findLists({targets}) {
    lists = lists.filter(list => list.scroller.isConnected)
    // Most rows are in a list that is known already.
    const known = new Set(lists.filter(list => list.direction.isVertical).map(list => list.holder))
    const placed = targets
        .filter(target => !known.has(shownParent(target)))
        .map(target => ({box: boxOf(target), ancestors: ancestorsOf(target)}))
        .filter(({box}) => box.width || box.height)
    for (const axis of [DOWN, RIGHT]) {
        const scrolls = new Map(),
            lines = new Map()
        for (const {box, ancestors} of placed) {
            const {start, end} = axis.along(box)
            for (const outer of ancestors) {
                if (!scrolls.has(outer)) scrolls.set(outer, axis.scrolls(outer))
                const {lastStart = start, firstEnd = end} = lines.get(outer) ?? {}
                lines.set(outer, {
                    lastStart: Math.max(lastStart, start),
                    firstEnd: Math.min(firstEnd, end),
                })
            }
        }
        const holders = new Set()
        for (const {ancestors} of placed) {
            const scroller =
                ancestors.find(outer => scrolls.get(outer)) ?? (axis == DOWN && rootScroller())
            if (!scroller) continue
            // The children of a holder are lines: one row, or several side by side in a grid.
            const sight = axis.sight(scroller),
                holder = ancestors.find(outer => {
                    const {lastStart, firstEnd} = lines.get(outer)
                    if (outer == scroller || lastStart >= firstEnd - 1) return true
                    const {start, end} = axis.span(outer)
                    return end - start > 2 * (sight.end - sight.start)
                })
            if (!holder || holders.has(holder)) continue
            holders.add(holder)
            const path = ancestors.slice(ancestors.indexOf(holder), ancestors.indexOf(scroller))
            addList(scroller, axis, holder, path.reverse().map(nameOf))
        }
    }
}

function addList(scroller, axis, holder, path) {
    const isKnown = list =>
        list.scroller == scroller &&
        list.direction.isVertical == axis.isVertical &&
        (list.holder == holder || list.path.join() == path.join())
    const isLeftward = axis == RIGHT && getComputedStyle(scroller).direction == 'rtl'
    if (!lists.some(isKnown))
        lists.push(new List(scroller, isLeftward ? axis.reversed : axis, holder, path))
}

class List {
    sweep = null // once it is known to draw its rows as it is scrolled
    walk = null // once it is known to listen to the wheel or to keys
    probed = new Set() // the ends beyond which it has been seen to draw nothing
    dropped = [] // copies of the rows that it has let go of as it grew
    #drawn = []
    #hasNamedRows // its real rows are named like placeholders, as by a class `lazy-loading`

    constructor(scroller, direction, holder, path) {
        Object.assign(this, {scroller, direction, holder, path})
    }

    get hasLostRows() {
        return this.sweep ? this.sweep.hasLostRows : this.dropped.length > 0
    }

    // The copies that stand for its rows in a capture.
    get kept() {
        return this.walk?.hasMoreRows ? this.walk.rows : (this.sweep?.rows ?? this.dropped)
    }

    // Whether an item says that its row is yet to come.
    isPlaceholder(item) {
        return (
            (!this.#hasNamedRows && isNamedAsPlaceholder(item)) ||
            /^(loading[\s.…]*|[\s.…_–—-]+)$/i.test(item.key)
        )
    }

    holders({holding}) {
        const below = (outers, name) =>
            outers
                .flatMap(shownChildren)
                .filter(inner => holding.has(inner) && nameOf(inner) == name)
        const found = this.path.reduce(below, [this.scroller])
        this.holder = this.holder.isConnected ? this.holder : (found[0] ?? this.holder)
        return (this.known = found.includes(this.holder) ? found : [this.holder, ...found])
    }

    // Those now drawn, in the order in which they are seen, with their place in the whole list.
    items(surveyed) {
        const {direction, scroller} = this
        const origin = direction.sight(scroller).start - direction.offset(scroller)
        const across = getComputedStyle(scroller).direction == 'rtl' ? -1 : 1
        const drawn = this.holders(surveyed).flatMap(shownChildren).filter(showsContent)
        // A page is first seen once it is whole, so most of what it shows then is real.
        this.#hasNamedRows ??=
            new Set(drawn.filter(element => isNamedAsPlaceholder({element})).map(textOf)).size >
            drawn.length / 2
        const unpinned = drawn.filter(element => !isPinned(element))
        return (unpinned.length ? unpinned : drawn)
            .map(element => {
                const box = boxOf(element),
                    {start, end} = direction.along(box)
                const side = direction.isVertical ? box.left * across : box.top
                return {element, start: start - origin, end: end - origin, side}
            })
            .filter(item => item.end > item.start)
            .sort(bySight)
    }

    // Keeps the rows that have left its start since the last call. False if its place was lost.
    keepDropped(surveyed) {
        const before = this.#drawn,
            known = new Map(before.map(row => [row.key, row]))
        const now = (this.#drawn = this.items(surveyed)
            .filter(({element}) => surveyed.holding.has(element))
            .map(({element}) => ({element, key: keyOf(element)}))
            .filter(item => !this.isPlaceholder(item))
            .map(({element, key}) => known.get(key) ?? {key, copy: copyOfRow(element, surveyed)}))
        const keys = new Set(now.map(row => row.key)),
            starts = new Set(now.map(firstText))
        const first = before.findIndex(row => keys.has(row.key))
        if (first > 0 && before[first].key == now[0].key)
            this.dropped.push(...before.slice(0, first))
        return (
            before.length < MIN_LOST ||
            !now.length ||
            before.some(row => starts.has(firstText(row)))
        )
    }

    // Puts its rows into a copy of the page.
    restore(copies) {
        const first = copies.get(this.known.find(holder => copies.has(holder)))
        if (!first) return
        if (this.sweep) return this.sweep.restore(copies, first)
        const keys = new Set(this.#drawn.map(row => row.key))
        const [oldest] = shownChildren(this.known[0]).filter(child => keys.has(keyOf(child)))
        for (const row of this.dropped)
            first.insertBefore(row.copy.cloneNode(true), copies.get(oldest) ?? null)
    }
}

const bySight = (a, b) => (Math.abs(a.start - b.start) < 2 ? a.side - b.side : a.start - b.start)
const firstText = row => row.key.split('\n')[0]

// What tells one row from another, whatever element shows it.
function keyOf(element) {
    const links = [element, ...element.querySelectorAll('[href]')].map(link =>
        link.getAttribute('href'),
    )
    const pictures = textsIn(element).length
        ? []
        : [...element.querySelectorAll('img')].map(img => img.src)
    return [textOf(element), ...links, ...pictures].filter(Boolean).join('\n')
}

function copyOfRow(element, {rows, queries}) {
    const {root, copies, reals, unslotted} = flatCopy(element, {into: KEPT})
    const inner = [...copies].filter(([real]) => rows.has(real)).map(([, copy]) => copy)
    const fields = fieldMatches(root, inner, {...queries, pageFields: []})
    writeStyles(
        stylesToWrite(fields, copy => reals.get(copy)),
        copies,
    )
    dropDoubles(root, unslotted, queries)
    return root
}
