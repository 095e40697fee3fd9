// What a list states about its rows, for screen readers.

const ARIA_ROW = 'tr, [role=row]'

const matchesIn = (element, css) => [
    ...(element.matches(css) ? [element] : []),
    ...element.querySelectorAll(css),
]

// A row's place in the whole list.
function numberOf(element) {
    const [row] = matchesIn(element, '[aria-rowindex], [aria-posinset]:not([aria-level])')
    return row && Number(row.getAttribute('aria-rowindex') ?? row.getAttribute('aria-posinset'))
}

// Undefined if the list does not state how many rows it has.
function missingRows(list, {holding}) {
    const item = shownChildren(list.holder).findLast(child => holding.has(child))
    if (!item) return
    const grid = matchesIn(item, ARIA_ROW).length && item.closest('[aria-rowcount]')
    const [member] = matchesIn(item, '[aria-setsize]:not([aria-level])')
    const stated = Number(grid ? grid.ariaRowCount : member?.ariaSetSize)
    if (!(stated > 0)) return
    const css = grid ? ARIA_ROW : '[aria-setsize]'
    const count = elements => elements.flatMap(element => matchesIn(element, css)).length
    const drawn = (grid || item.getRootNode()).querySelectorAll(css).length
    const kept = count(list.kept.map(row => row.copy))
    const replaced = kept && list.kept != list.dropped ? count(shownChildren(list.holder)) : 0
    const found = drawn - replaced + kept
    // A grid may count a header that it does not mark as a row.
    return {stated, found, missing: stated - found - (grid ? 1 : 0)}
}

const PAGER = `[rel~=next], [class*=paginat i], [class*=pager i], [class*=paging i], [id*=paginat i],
    [id*=pager i], [aria-label*=pagina i], [aria-label*='next page' i]`
const TURNS_A_PAGE = /^(next( page)?\W*|[›»→>]|2)$/i

// Whether the rest of a list is on other pages, or in rows that are folded away.
function isPartOfList(list) {
    const isAPager = element =>
        element.matches(PAGER) ||
        (element.matches('a, button') &&
            !list.holder.contains(element) &&
            TURNS_A_PAGE.test(textOf(element)))
    return (
        numberOf(list.holder) > 3 ||
        list.holder.closest('[role=treegrid]') ||
        elementsIn(document).some(isAPager)
    )
}

// Says so, if a list of the source's rows states more of them than were found.
function shortfall(surveyed, readsPartOfList) {
    const {rows, isKnown} = surveyed
    const holders = new Set(isKnown ? [...rows].map(shownParent) : [])
    const holdsRows = list => [...holders].some(holder => list.holder.contains(holder))
    for (const list of lists) {
        const {stated, found, missing} = missingRows(list, surveyed) ?? {}
        const hasMoved = list.sweep || list.walk?.input
        const shouldBeWhole = () => hasMoved || !(readsPartOfList || isPartOfList(list))
        if (missing > 0 && holdsRows(list) && shouldBeWhole())
            return (
                `a list states that it has ${stated} rows, but ${found} were found. ` +
                'Read the rest with `paginate` or `response`, or accept that with `times` in `scroll`'
            )
    }
}
