// Keeps a copy of each row that a moving list shows, once its screen is drawn.

const PATIENCE = 1500,
    LONG_PATIENCE = 5000,
    SHORT_PATIENCE = 300 // milliseconds
const PLACEHOLDER = /(^|[^a-z])(skeleton|placeholder|shimmer|loading)([^a-z]|$)/i
const RETRIES = 4

const sizeOf = span => span.end - span.start
const usualSize = items => items.map(sizeOf).sort((a, b) => a - b)[items.length >> 1]
const lastOf = items => items.reduce((last, item) => (item.end >= last.end ? item : last), items[0])
const isAt = (item, row, shift) =>
    Math.abs(item.start - row.start - shift) < Math.min(sizeOf(item), sizeOf(row)) / 2 &&
    Math.abs(item.side - row.side) < 20

const elementCount = element => elementsIn(shadowOf(element) ?? element).length

// One picture in an item that is loading says nothing of the item.
const isNamedAsPlaceholder = ({element}) =>
    [element, ...element.children].some(
        part =>
            (part.getAttribute('aria-busy') == 'true' ||
                PLACEHOLDER.test(part.getAttribute('class') ?? '')) &&
            textOf(part) == textOf(element),
    )

class Unfinished extends Error {}

// A subclass moves the list. `shift` is how far the rows of the last screen have moved in it.
class RowCollector {
    rows = []
    bytes = 0
    hasLostRows = false
    inSight = [] // the rows of the last screen that was kept
    drift = 0 // the sum of the shifts
    screen = null // the wait for the one that is now in sight
    #keys = new Set()
    #fewestElements
    #unfilled = 0
    // For each sign that a screen is not yet drawn, how many more times to wait in vain for it.
    #waits = {unchanged: 1, repeated: 2, smaller: 2, gap: 2, stuck: Infinity, placeholder: Infinity}

    constructor(list) {
        this.list = list
    }

    get rowsInOrder() {
        return this.rows.toSorted((a, b) => bySight(a.place, b.place))
    }

    awaitScreen(details) {
        this.screen = {...details, since: performance.now(), signs: new Set(), spells: 0}
        return {state: 'scrolled'}
    }

    // Or else waited for long enough. Throws if rows are surely missing.
    isDrawn(surveyed, {items, shift, length, moved, blank, isLast, isBusy}) {
        const screen = this.screen,
            usual = usualSize(items)
        const isKnown = item =>
            this.inSight.some(row => row.key == item.key && isAt(item, row, shift))
        const fresh = items.filter(item => !isKnown(item)),
            keys = fresh.map(item => item.key)
        const text = items.map(item => item.key).join()
        const empties = this.#emptyRows(items, surveyed)
        const placeholders = empties + fresh.filter(item => this.list.isPlaceholder(item)).length,
            unfilled = fresh.length ? 0 : blank
        const signs = Object.entries({
            unchanged: this.rows.length && (screen.text ??= text) == text,
            repeated:
                keys.some((key, at) => this.#keys.has(key) || keys.indexOf(key) < at) ||
                (!fresh.length && moved > usual),
            smaller: fresh.some(item => elementCount(item.element) < this.#fewestElements),
            gap:
                blank ||
                items.some((item, at) => at && item.start - items[at - 1].end > 0.9 * usual),
            stuck: unfilled,
            placeholder: placeholders,
        })
            .filter(([sign, shows]) => shows && this.#waits[sign] > 0)
            .map(([sign]) => sign)
        // A page that polls is busy again and again.
        screen.spells += isBusy && !screen.isBusy
        screen.isBusy = isBusy
        if (isBusy && screen.spells <= RETRIES) screen.since = performance.now()
        signs.forEach(sign => screen.signs.add(sign))
        const patience = placeholders || unfilled > length / 2 ? LONG_PATIENCE : PATIENCE
        if (signs.length && performance.now() - screen.since < patience) return false
        for (const sign of screen.signs) {
            const left = this.#waits[sign]
            this.#waits[sign] = signs.includes(sign) ? left - 1 : Math.max(left, 2)
        }
        // A list may end in a spinner, or in some room to spare.
        if ((this.#unfilled += unfilled) > length || placeholders > (isLast ? 1 : 0)) {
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

    keep(items, shift, surveyed) {
        this.drift += shift
        this.#fewestElements ??= items.length
            ? Math.min(...items.map(item => elementCount(item.element)))
            : undefined
        const before = this.inSight
        this.inSight = items
            .filter(item => !this.list.isPlaceholder(item))
            .map(item => [item, before.find(old => isAt(item, old, shift))])
            .map(([item, row]) => {
                if (!row)
                    this.rows.push(
                        (row = {
                            bytes: 0,
                            place: {start: item.start - this.drift, side: item.side},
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

    // Keeps only the rows of the last screen.
    startOver() {
        this.rows = [...this.inSight]
        this.#keys = new Set(this.rows.map(row => row.key))
        this.bytes = this.rows.reduce((sum, row) => sum + row.bytes, 0)
    }
}
