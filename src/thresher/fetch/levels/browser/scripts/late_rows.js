// What a page has so far, and what it may yet do by itself.

// Grows with each row, link or value that the source reads. A repeated row adds nothing.
function amountOf({page}, queries) {
    const isFilled = element => element && !/^(loading[\s.…]*)?$/i.test(keyOf(element))
    const rows = findAll(page, queries.hasOtherRows ? ANY_ROWS : queries.rows).filter(isFilled)
    const distinct = elements => [...new Map(elements.map(row => [keyOf(row), row])).values()]
    const kept = distinct(rows),
        listed = distinct(findAll(page, queries.lists).filter(isFilled))
    const fields = fieldMatches(page, kept, queries).filter(({matches}) => matches.some(isFilled))
    const swept = lists.map(list => (list.sweep ? list.direction.extent(list.scroller) : 0))
    return swept.reduce((sum, extent) => sum + extent, kept.length + listed.length + fields.length)
}

// Each as a name that its like on other pages has too, and the seconds until it is due.
function pendingTimers() {
    return [...watched.timers.values()].map(({work, delay, since, repeats}) => {
        const age = performance.now() - since,
            code = String(work).slice(0, 200).replace(/\d+/g, '')
        return [`${Math.round(delay / 1000)} ${code}`, (delay - (repeats ? age % delay : age)) / 1000]
    })
}

// For each of these URLs whose answer a script waits for, the addresses of the scripts that asked.
function requestingScripts({urls}) {
    const scripts = url => String(watched.awaited.get(url)).match(/https?:\/\/[^/\s]+\//g) ?? []
    return urls.map(url => [url, scripts(url)])
}
