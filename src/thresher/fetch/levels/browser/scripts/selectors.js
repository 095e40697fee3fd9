// What the source reads, as `page_scripts.py` gives it.

// Null if the browser cannot read the query.
function tryToFind(within, {css, xpath}) {
    try {
        if (css) return [...within.querySelectorAll(css)]
        const found = (within.ownerDocument ?? within).evaluate(xpath, within, null, 7)
        const nodes = [...Array(found.snapshotLength)].map((_, at) => found.snapshotItem(at))
        return nodes.map(node =>
            isElement(node) ? node : (node.ownerElement ?? node.parentElement),
        )
    } catch {
        return null
    }
}

const find = (within, query) => tryToFind(within, query) ?? []
const findAll = (within, queries) => queries.flatMap(query => find(within, query))

// The page's own elements that a query finds, as they stand or across shadow roots.
function findShown({page, real}, queries) {
    const across = page == document ? [] : findAll(page, queries).map(real).filter(Boolean)
    return [...new Set([...across, ...findAll(document, queries)])]
}

// The matches of each field, in the page and in each of its rows.
function fieldMatches(page, rows, {rowFields, pageFields}) {
    const inRows = rows.flatMap(row => rowFields.map(query => [row, query]))
    return [...pageFields.map(query => [page, query]), ...inRows].map(([within, query]) => ({
        within,
        matches: find(within, query),
    }))
}

function everyMatch(page, queries) {
    const rows = findAll(page, queries.rows)
    const ofFields = fieldMatches(page, rows, queries).flatMap(field => field.matches)
    return new Set([...rows, ...findAll(page, queries.lists), ...ofFields])
}
