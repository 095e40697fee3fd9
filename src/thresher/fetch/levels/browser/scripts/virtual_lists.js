// Finds out which lists draw only the rows in sight, and takes each through its sweep or walk.

let probe = null,
    walks = []

// Where a list may have more rows: blank space beyond its first or last, that it can scroll to.
function unexplored(list, surveyed) {
    const {scroller, direction} = list
    const ways = [
        ['end', direction],
        ['start', direction.reversed],
    ].filter(
        ([name, toward]) => !list.sweep && !list.probed.has(name) && toward.left(scroller) >= 1,
    )
    const items = ways.length ? list.items(surveyed) : []
    for (const [name, toward] of items.length ? ways : []) {
        const {element} = name == 'end' ? lastOf(items) : items[0],
            usual = usualSize(items)
        const space = spaceBeyond(element, scroller, toward),
            sight = toward.sight(scroller)
        const least = space.isByScript ? 0.9 * usual : Math.max(usual, sizeOf(sight) / 4)
        if (space.size >= least && space.end > sight.end) return {list, name, toward, space, items}
    }
}

// Scrolls to such space, to see whether the list draws rows there.
class Probe {
    constructor({list, name, toward, space, items}) {
        const {scroller} = list,
            sight = toward.sight(scroller)
        Object.assign(this, {
            list,
            name,
            toward,
            since: performance.now(),
            offset: toward.offset(scroller),
        })
        this.reach = this.#reachOf(items)
        this.patience = space.size > sizeOf(sight) ? PATIENCE : SHORT_PATIENCE
        if (scroller != rootScroller()) reveal({element: scroller})
        const ahead = space.start + Math.min(space.size, sizeOf(sight)) - sight.end
        toward.scrollTo(scroller, this.offset + Math.max(ahead, sizeOf(sight) / 2))
    }

    #reachOf(items) {
        return this.name == 'end' ? lastOf(items).end : -items[0].start
    }

    isOver(surveyed, isBusy) {
        const {list} = this,
            items = list.items(surveyed)
        if (isBusy) this.since = performance.now()
        if (!items.length || this.#reachOf(items) - this.reach > usualSize(items) / 2) {
            list.sweep = new Sweep(list)
        } else if (performance.now() - this.since > this.patience) {
            list.probed.add(this.name)
            this.toward.scrollTo(list.scroller, this.offset)
        } else return false
        return true
    }
}

// A list grows only if the source scrolls, or if scrolling is the one way to see what it has.
const mayGrow = (list, {scrolls, hasSteps}) => hasSteps && (scrolls || list.hasLostRows)

function nextWork(surveyed, terms) {
    findLists(surveyed)
    const due = lists.find(list => list.sweep?.isDue(mayGrow(list, terms)))
    if (due) return {due}
    for (const list of lists) {
        const way = isWithinSweep(list.holder) ? null : unexplored(list, surveyed)
        if (way) return {way}
    }
    return {}
}

// The links in one row of a swept list are no list of their own.
const isWithinSweep = element => {
    const around = [element, ...ancestorsOf(element)]
    return lists.some(list => list.sweep && list.known.some(holder => around.includes(holder)))
}

function hasListsToSweep({queries, ...terms}) {
    const {due, way} = document.documentElement ? nextWork(survey(queries), terms) : {}
    return Boolean(due || way)
}

// One move. Its `state` is scrolled, waiting or done, and `why` says that rows were missed.
function sweepLists({queries, isBusy, ...terms}) {
    const surveyed = survey(queries)
    if (probe && !probe.isOver(surveyed, isBusy)) return {state: 'waiting'}
    const {due, way} = nextWork(surveyed, terms)
    probe = way && new Probe(way)
    if (!due) return {state: way ? 'scrolled' : 'done', isSwept: lists.some(list => list.sweep)}
    return advance(due.sweep, surveyed, {isBusy, mayGrow: mayGrow(due, terms)})
}

// The lists that scrolling did not move, but that listen to another input. Or else the `shortfall`.
function findWalks({queries, readsPartOfList}) {
    if (!document.documentElement) return {}
    let surveyed = survey(queries)
    findLists(surveyed)
    for (const list of lists) {
        if (!list.direction.isVertical || list.hasLostRows || isWithinSweep(list.holder)) continue
        const inputs = missingRows(list, surveyed)?.missing <= 0 ? [] : inputsOf(list, surveyed)
        if (!inputs.length) continue
        surveyed = survey(queries) // a handler may have drawn the rows anew
        const items = list.items(surveyed).filter(item => surveyed.holding.has(item.element))
        if (isColumn(items)) walks.push((list.walk = new Walk(list, inputs, surveyed)))
    }
    if (!walks.length) return {shortfall: shortfall(surveyed, readsPartOfList)}
    freeze(queries)
    // A handler may follow a link or submit a form.
    window.navigation?.addEventListener('navigate', go => go.hashChange || go.preventDefault())
    return {hasWalks: true}
}

// One move, as of `sweepLists`.
function walkLists({queries, isBusy, hasSteps, readsPartOfList}) {
    const surveyed = survey(queries),
        due = walks.find(walk => !walk.isOver)
    const move = due
        ? advance(due, surveyed, {isBusy, mayGrow: hasSteps})
        : {state: 'done', shortfall: shortfall(surveyed, readsPartOfList)}
    const isOnTrial = Boolean(due && !due.input)
    return {...move, isOnTrial, isSwept: walks.some(walk => walk.hasMoreRows)}
}

function advance(collector, surveyed, terms) {
    try {
        const move = collector.advance(surveyed, terms),
            all = [...lists.map(list => list.sweep), ...walks]
        return {...move, bytes: all.reduce((sum, each) => sum + (each?.bytes ?? 0), 0)}
    } catch (error) {
        if (error instanceof Unfinished) return {state: 'done', why: error.message}
        throw error
    }
}
