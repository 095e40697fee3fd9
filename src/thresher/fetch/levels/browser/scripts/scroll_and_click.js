// Scrolls and clicks for more rows, and tells what a step has changed.

let marked = null

function look(queries, buttonCss) {
    const shown = searchable(),
        buttons = buttonCss ? findShown(shown, [{css: buttonCss}]) : []
    const ofButtons = new Set(buttons.flatMap(button => textsIn(button)))
    const texts = textsIn(document).filter(text => !ofButtons.has(text))
    const elements = elementsIn(document).filter(element => !isCode(element))
    return {
        texts: texts.map(text => [text.data, shownParent(text)]),
        words: new Set(texts.map(text => text.data)),
        links: elements.filter(link => link.matches('a[href]') && !buttons.includes(link)).length,
        rows: findShown(shown, queries.rows).length,
        elements: elements.length,
        // What a list holds beside the rows that it shows.
        unshown: lists.reduce(
            (sum, {sweep, dropped, direction, scroller}) =>
                sum + (sweep ? direction.extent(scroller) : dropped.length),
            0,
        ),
    }
}

// False if a list no longer has any of the rows that it had.
function keepDroppedRows(queries) {
    const surveyed = survey(queries)
    findLists(surveyed)
    return lists
        .filter(list => !list.sweep && !isWithinSweep(list.holder))
        .map(list => list.keepDropped(surveyed))
        .every(Boolean)
}

// Remembers the page as it is, to compare with later. Gives its number of rows.
function mark({queries, buttonCss}) {
    if (!marked) keepDroppedRows(queries)
    marked = look(queries, buttonCss)
    return marked.rows
}

// A spinner is growth, but it is no row. Null in a document that came after the mark.
function compare({queries, buttonCss, isSettled}) {
    if (!marked) return null
    const hasLostItsPlace = isSettled && !keepDroppedRows(queries)
    const before = marked,
        now = look(queries, buttonCss),
        holdsMore = now.unshown > before.unshown
    const keptRows = lists.flatMap(list => list.kept)
    const kept = new Set(keptRows.flatMap(row => row.key.split('\n')))
    const gone = before.texts.filter(([text]) => !now.words.has(text))
    const lost = gone.filter(
        ([text, at]) =>
            !at.isConnected &&
            !text
                .trim()
                .split('\n')
                .every(line => kept.has(line)),
    )
    const added = [...now.words].filter(text => !before.words.has(text))
    return {
        grew: holdsMore || now.elements > before.elements || now.texts.length > before.texts.length,
        hasNewRows:
            holdsMore ||
            now.rows > before.rows ||
            (!isSettled && before.rows > 0 && Math.min(gone.length, added.length) >= MIN_LOST),
        hasNewText: added.length > 1 || now.links > before.links,
        lostTexts: lost.length,
        hasLostItsPlace,
    }
}

// To that many screens before the end of the page, and of any box in it. Gives their whole height.
function scrollNearTheEnd({screens}) {
    const scrolls = box =>
        box.scrollHeight > box.clientHeight &&
        box.clientHeight > 100 &&
        /auto|scroll/.test(getComputedStyle(box).overflowY)
    const root = rootScroller(),
        boxes = [...new Set([root, ...elementsIn(document).filter(scrolls)])]
    for (const box of screens ? boxes : []) {
        // A swept list has been scrolled to its end already.
        if (lists.some(list => list.sweep && list.scroller == box)) continue
        box.scrollTo({top: box.scrollHeight - screens * box.clientHeight, behavior: 'instant'})
    }
    if (screens == 1 && root.scrollHeight <= root.clientHeight) {
        document.dispatchEvent(new Event('scroll', {bubbles: true}))
    }
    return boxes.reduce((sum, box) => sum + box.scrollHeight, 0)
}

// A click by script is not caught by a banner that lies over the button.
function button({css, click}) {
    if (!tryToFind(document, {css})) return null
    const found = findShown(searchable(), [{css}])
    const shown = found.filter(
        element =>
            element.getClientRects().length && getComputedStyle(element).visibility == 'visible',
    )
    const usable = shown.find(
        element => !element.matches(':disabled, [aria-disabled=true], .disabled'),
    )
    if (click)
        usable?.dispatchEvent(
            new MouseEvent('click', {bubbles: true, cancelable: true, composed: true}),
        )
    return usable ? 'usable' : shown.length ? 'disabled' : found.length ? 'hidden' : 'absent'
}

const paint = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)))
