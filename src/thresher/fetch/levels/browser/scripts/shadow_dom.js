// The tree as a person sees it: a shadow root stands in its host, and what is slotted in its slot.

// What `init.js` has noted. Camoufox may keep that from these scripts.
const watched = window[Symbol.for('thresher.watched')] ?? {
    timers: new Map(),
    awaited: new Map(),
    closedRoots: new WeakMap(),
}

const shadowOf = node => node.shadowRoot ?? watched.closedRoots.get(node)

// A node does not tell which slot of a closed root shows it.
function slotOf(node) {
    const slots = watched.closedRoots.get(node.parentNode)?.querySelectorAll('slot')
    return slots ? [...slots].find(slot => slot.assignedNodes().includes(node)) : node.assignedSlot
}

const isElement = node => node?.nodeType == 1
const isInShadow = node => node.getRootNode() != node.ownerDocument
const isSlot = node => node?.localName == 'slot' && isInShadow(node)
const isPlainSlot = node => isSlot(node) && !node.matches('[hidden], [style]')

function shownNodes(node, found = []) {
    const add = inner => (isPlainSlot(inner) ? shownNodes(inner, found) : found.push(inner))
    const assigned = isSlot(node) && node.assignedNodes()
    if (assigned?.length) assigned.forEach(add)
    else
        for (let inner = (shadowOf(node) ?? node).firstChild; inner; inner = inner.nextSibling)
            add(inner)
    return found
}

const shownChildren = node => shownNodes(node).filter(isElement)

function shownParent(node) {
    const parent = slotOf(node) ?? node.parentElement ?? node.parentNode?.host
    return isPlainSlot(parent) ? shownParent(parent) : parent
}

function ancestorsOf(node) {
    const ancestors = []
    while ((node = shownParent(node))) ancestors.push(node)
    return ancestors
}

// Every element, in whichever shadow root.
function elementsIn(root, found = []) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT)
    for (let element; (element = walker.nextNode());) {
        found.push(element)
        if (shadowOf(element)) elementsIn(shadowOf(element), found)
    }
    return found
}

const CODE = new Set(['script', 'style', 'noscript', 'template'])
const isCode = node => CODE.has(node.localName)

// The text nodes that are not blank.
function textsIn(node, found = []) {
    if (node.nodeType == 3) node.data.trim() && found.push(node)
    else if (!isCode(node)) for (const inner of shownNodes(node)) textsIn(inner, found)
    return found
}

const textOf = node =>
    textsIn(node)
        .map(text => text.data.trim())
        .join('\n')

function hasContent(node) {
    if (node.nodeType == 3) return node.data.trim() != ''
    if (['img', 'input', 'iframe', 'video'].includes(node.localName)) return true
    return !isCode(node) && shownNodes(node).some(hasContent)
}

// A copy in this document runs no script, loads nothing and builds no custom element.
const blankDocument = () => document.implementation.createHTMLDocument()

// The hosts in `unflattened` keep their own children in place.
function flatCopy(top, {into = blankDocument(), unflattened = new Set()} = {}) {
    const copies = new Map(),
        reals = new Map(),
        unslotted = []
    const besideSlots = node => [...node.childNodes].filter(inner => !isSlot(inner))

    function copy(node, skipsSlots) {
        const made = into.importNode(node, node.localName == 'template')
        if (!isElement(node) || node.localName == 'template') return made
        copies.set(node, made)
        reals.set(made, node)
        const add = (nodes, skips) => {
            for (const inner of nodes) {
                const isStyle = inner.localName == 'style' || inner.rel == 'stylesheet'
                if (!(isStyle && isInShadow(inner))) made.appendChild(copy(inner, skips))
            }
        }
        if (!shadowOf(node)) add(skipsSlots ? besideSlots(node) : shownNodes(node), skipsSlots)
        else if (unflattened.has(node) || !hasContent(node)) {
            add(node.childNodes)
            add(besideSlots(shadowOf(node)), true)
        } else {
            add(shownNodes(node))
            for (const child of [...node.childNodes].filter(isElement)) {
                if (slotOf(child)) continue
                unslotted.push(made.appendChild(copy(child)))
                unslotted.at(-1).setAttribute('hidden', '')
            }
        }
        if (shadowOf(node)) keepParsable(made, ancestorsOf(node))
        return made
    }
    return {root: copy(top), copies, reals, unslotted}
}

const ENDS_A_PARAGRAPH = `address, article, aside, blockquote, details, dialog, div, dl, fieldset,
    figure, footer, form, h1, h2, h3, h4, h5, h6, header, hr, li, main, menu, nav, ol, p, pre,
    section, table, ul`
const ENDED_BY = {p: ENDS_A_PARAGRAPH, a: 'a', button: 'button'}

// A parser would end a paragraph at a component's <div>, and drop a cell that has no table.
function keepParsable(host, ancestors) {
    const names = [host, ...ancestors].map(element => element.localName)
    const isEnded = ([name, enders]) => names.includes(name) && host.querySelector(enders)
    if (host.querySelector(':scope > :is(tr, td, th)')) wrapContent(host, 'table')
    if (Object.entries(ENDED_BY).some(isEnded)) wrapContent(host, 'object')
}

function wrapContent(element, name) {
    const wrapper = element.ownerDocument.createElement(name)
    wrapper.append(...element.childNodes)
    element.append(wrapper)
}

// The whole page, in a document of its own.
function flatPage(options, root = document.documentElement) {
    const page = blankDocument(),
        flat = flatCopy(root, {...options, into: page})
    page.documentElement.replaceWith(flat.root)
    return {...flat, page}
}

// What to run selectors on, and the way from a match back to the page's own element.
function searchable() {
    if (!elementsIn(document).some(element => shadowOf(element))) {
        return {page: document, real: element => element}
    }
    const {page, reals} = flatPage()
    return {page, real: element => reals.get(element)}
}
