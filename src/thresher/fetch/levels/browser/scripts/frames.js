// A frame's element in its page, and a frame's content as part of that page.

const ADVERT =
    /(^| )(ads?|advert|advertis\w+|sponsored)( |$)|(^|[\W_])ad[-_]?(slot|unit|banner|container|wrapper)|google_ads|adsbygoogle|aswift|gpt-ad/i
// Such as `top-ad`, and `job-ads`. Only a frame that a script fills is taken for one by this.
const MAYBE_ADVERT = /(^|[\W_])(ads?|adverts?|sponsor)([\W_]|$)/i
const ADDRESSES = ['href', 'src', 'action', 'poster', 'data-src', 'data-href', 'data-url']

const resolved = (reference, base) =>
    URL.canParse(reference, base) ? new URL(reference, base).href : ''
const heldBack = element =>
    /^(about:blank|data:.*)?$/.test(element.getAttribute('src') ?? '') &&
    (element.getAttribute('data-src') ?? element.getAttribute('data-lazy-src'))

function describeFrame({element}) {
    const style = getComputedStyle(element),
        {top} = element.getBoundingClientRect()
    const isShown = element.getClientRects().length > 0
    // A wrapper that holds the page's own text too is no slot for an advert, whatever its name.
    const slots = ancestorsOf(element)
        .slice(0, 3)
        .filter(outer => textOf(outer).length < 30)
    const names = [element, ...slots.filter(outer => !outer.matches('body, html'))].flatMap(named =>
        ['id', 'class', 'name', 'aria-label'].map(name => named.getAttribute(name)),
    )
    const address = heldBack(element) || element.getAttribute('src')
    const isEmpty = !address && element.contentDocument?.body?.childNodes.length == 0
    return {
        address: address && !element.srcdoc ? resolved(address, element.baseURI) : '',
        isShown,
        isUnwanted:
            style.display == 'none' ||
            (isShown && style.visibility != 'visible') ||
            (isShown && Math.min(element.clientWidth, element.clientHeight) <= 1) ||
            ADVERT.test(names.join(' ')) ||
            (!address && MAYBE_ADVERT.test(names.join(' '))) ||
            /^advertis|\bad content/i.test(element.title),
        isLazy:
            Boolean(heldBack(element)) ||
            element.loading == 'lazy' ||
            (isEmpty && top > innerHeight),
    }
}

function wakeFrame({element}) {
    if (heldBack(element)) element.src = heldBack(element)
    else if (!element.src) reveal({element})
    element.loading = 'eager'
}

const reveal = ({element}) => element.scrollIntoView({block: 'nearest', behavior: 'instant'})

// Takes out what speaks for a whole document, and keeps each address's meaning in the page.
function fitForThePage(body, rows, {base, hasLinkedData}) {
    const ofTheDocument = 'title:not(svg *), base, style, :is(meta, link):not([itemprop]), script'
    for (const element of body.querySelectorAll(ofTheDocument)) {
        const isData = /json/i.test(element.getAttribute('type'))
        if (!isData || (hasLinkedData && !rows.some(row => row.contains(element)))) element.remove()
    }
    const rebased = reference => {
        const meant = resolved(reference, document.baseURI)
        return /^\s*(#(?![/!]).*)?$/.test(reference) || meant == resolved(reference, base)
            ? reference
            : meant
    }
    for (const name of ADDRESSES) {
        for (const element of body.querySelectorAll(`[${name}]`)) {
            element.setAttribute(name, rebased(element.getAttribute(name)))
        }
    }
    for (const image of body.querySelectorAll('[srcset]')) {
        const set = image.getAttribute('srcset')
        image.setAttribute(
            'srcset',
            set.replace(/(^\s*|,\s*)([^\s,]\S*[^\s,])/g, (_, gap, url) => gap + rebased(url)),
        )
    }
}

// A parser reads nothing after a <frameset>, and drops a <frame> in a body, but not one in an <svg>.
function withoutFrameset(page) {
    const frameset = page.querySelector('frameset'),
        body = page.createElement('body')
    const keeper = body.appendChild(page.createElement('svg'))
    frameset.replaceWith(body)
    keeper.setAttribute('hidden', '')
    keeper.append(frameset)
    frameset.querySelectorAll('noframes').forEach(fallback => fallback.remove())
    // It is written with no end tag, which an element in an <svg> needs.
    for (const frame of frameset.querySelectorAll('frame')) {
        const ended = page.createElementNS('http://www.w3.org/2000/svg', 'frame')
        for (const attribute of frame.attributes) ended.setAttributeNode(attribute.cloneNode())
        frame.replaceWith(ended)
    }
}

// Each frame's place is after its element. Where that would change what a field of the page or of
// its row finds, it is the end of that page or row.
function placeFrames({page, copies}, frames, queries, placeholder) {
    const rows = new Set(findAll(page, queries.rows)),
        before = everyMatch(page, queries)
    const order = [...copies.keys()],
        moves = []
    const inOrder = frames
        .filter(frame => copies.has(frame.element))
        .sort((a, b) => order.indexOf(a.element) - order.indexOf(b.element))
    for (const {element, url, number, finds} of inOrder) {
        const at = copies.get(element),
            content = page.createElement('thresher-frame')
        content.setAttribute('data-frame', url)
        content.append(' ', placeholder(`frame ${number}`), ' ')
        if (at.closest('p, a, button')) wrapContent(content, 'object')
        const row = ancestorsOf(at).find(outer => rows.has(outer)),
            scope = row ?? page.body
        const fields = row ? 'rowFields' : 'pageFields'
        const displaces = queries[fields].some((query, index) => {
            const [own] = finds[fields][index] ? find(row ?? page, query) : []
            return own && at.compareDocumentPosition(own) & at.DOCUMENT_POSITION_FOLLOWING
        })
        if (displaces || !at.isConnected || element.localName == 'frame') scope.append(content)
        else at.after(content)
        moves.push(() => scope.append(content))
    }
    const after = everyMatch(page, queries)
    if ([...before].some(match => !after.has(match))) moves.forEach(move => move())
}
