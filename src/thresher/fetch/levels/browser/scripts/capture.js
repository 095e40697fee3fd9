// The document as plain HTML, with its shadow roots, its gathered rows and a place for each frame.

let frozen = null // the page as it was before a wheel or a key could change more than a list

// `host` describes the page, if this document is a frame of it. The HTML is null if it is too long.
function capture({queries, frames, token, url, maxSize, host}) {
    if (!document.documentElement) return {html: '', isLoading: true, amount: 0, timers: []}
    const shown = searchable(),
        styles = stylesOfFields(shown, queries)
    const isPlain =
        shown.page == document &&
        !styles.size &&
        !frames.length &&
        !host &&
        !frozen &&
        !lists.some(list => list.hasLostRows)
    const made = isPlain ? {html: document.documentElement.outerHTML} : composed()
    const html = host ? made.html : asPage(made.html, url)
    return {
        ...made,
        html: html.length > maxSize ? null : html,
        isLoading: document.readyState == 'loading',
        amount: amountOf(shown, queries),
        timers: pendingTimers(),
    }

    function composed() {
        const flat = frozen ? frozenWithWalks() : withSweeps(queries, styles),
            {page} = flat,
            written = []
        const placeholder = name => page.createComment(`${token} ${name}`)
        if (page.querySelector('html > frameset')) withoutFrameset(page)
        if (frames.length) placeFrames(flat, frames, queries, placeholder)
        const found = fields =>
            queries[fields].map(
                (query, index) =>
                    find(page.body ?? page, query).length > 0 ||
                    frames.some(frame => frame.finds[fields][index]),
            )
        const finds = {pageFields: found('pageFields'), rowFields: found('rowFields')}
        const allRows = findAll(page, queries.rows)
        if (host && page.body) fitForThePage(page.body, allRows, host)
        // A document that runs no scripts would escape the markup in these.
        for (const fallback of page.querySelectorAll('noscript')) {
            if (fallback.firstElementChild) continue
            fallback.replaceChildren(placeholder(written.push(fallback.textContent) - 1))
        }
        const html = (host ? (page.body?.innerHTML ?? '') : flat.root.outerHTML).replace(
            new RegExp(`<!--${token} (\\d+)-->`, 'g'),
            (_, index) => written[index],
        )
        return {html, finds, hasRows: allRows.length > 0 || frames.some(frame => frame.hasRows)}
    }
}

const describePage = () => ({
    base: document.baseURI,
    hasLinkedData: Boolean(document.querySelector('script[type*="ld+json" i]')),
})

const stylesOfFields = ({page, real}, queries) =>
    stylesToWrite(fieldMatches(page, findAll(page, queries.rows), queries), real)

function withSweeps(queries, styles) {
    const flat = flattened(queries)
    writeStyles(styles, flat.copies)
    for (const list of lists) if (list.hasLostRows) list.restore(flat.copies)
    return flat
}

function freeze(queries) {
    frozen = withSweeps(queries, stylesOfFields(searchable(), queries))
}

function frozenWithWalks() {
    const flat = flatPage({}, frozen.root)
    const copies = new Map([...frozen.copies].map(([real, copy]) => [real, flat.copies.get(copy)]))
    for (const [real, copy] of copies) if (!copy) copies.delete(real)
    for (const walk of walks) if (walk.hasMoreRows) walk.restore(copies)
    return {...flat, copies}
}

function flattened(queries) {
    let flat = flatPage()
    // A selector such as `my-card > b` finds a slotted child only where it was written.
    const kept = everyMatch(flat.page, queries)
    const missed = [...everyMatch(document, queries)].filter(
        match => !kept.has(flat.copies.get(match)),
    )
    const unflattened = new Set(missed.flatMap(ancestorsOf).filter(outer => shadowOf(outer)))
    if (unflattened.size) flat = flatPage({unflattened})
    dropDoubles(flat.page, flat.unslotted, queries)
    return flat
}

// A child that its component does not show stays only while it doubles nothing that is shown.
function dropDoubles(within, children, queries) {
    const unslotted = new Set(children)
    const {rows, lists, rowFields, pageFields} = queries
    for (const query of unslotted.size ? [...rows, ...lists, ...rowFields, ...pageFields] : []) {
        const paths = find(within, query).map(match => [match, ...ancestorsOf(match)])
        const shown = new Set(
            paths.filter(path => !path.some(outer => unslotted.has(outer))).flat(),
        )
        for (const child of paths.flat().filter(outer => unslotted.has(outer))) {
            if (shown.has(child.parentElement)) child.remove()
        }
    }
}

// A script may have changed the address that links are relative to. The first <base> holds.
function asPage(html, url) {
    const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : ''
    const written = document.querySelector('base[href]')?.getAttribute('href') ?? ''
    const [base] = document.baseURI.split('#')
    if (base == (resolved(written, url) || url).split('#')[0]) return doctype + html
    const tag = `<base href="${base.replaceAll('&', '&amp;').replaceAll('"', '%22')}">`
    const head = document.head?.cloneNode().outerHTML.replace('</head>', '')
    return doctype + (head ? html.replace(head, () => head + tag) : html + tag)
}
