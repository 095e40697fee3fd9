// Lets secrets be taken out of a page before its screenshot. The page is never told what they are.

let written = []

// Every text that the page may draw: its text nodes in order, then its values and attributes.
function writtenTexts() {
    for (const id of [...watched.timers.keys()]) clearTimeout(id) // it could draw a secret again
    const elements = elementsIn(document),
        property = (node, name) => ({node, name})
    const styles = elements.filter(e => e.localName == 'style').flatMap(e => [...e.childNodes])
    const nodes = [...textsIn(document), ...styles].map(node => property(node, 'data'))
    const boxes = elements.filter(e => e.matches('input:not([type=file]), textarea'))
    const attributes = elements.flatMap(element => [...element.attributes])
    written = [...nodes, ...[...attributes, ...boxes].map(node => property(node, 'value'))]
    for (const canvas of elements.filter(element => element.localName == 'canvas'))
        canvas.style.setProperty('visibility', 'hidden', 'important') // its text cannot be read
    return written.map(({node, name}) => String(node[name]))
}

function rewriteTexts({changes}) {
    for (const [index, text] of changes) written[index].node[written[index].name] = text
}

const alertText = () =>
    findShown(searchable(), [{css: '[role=alert], .error, .alert, #error'}])
        .filter(isDrawn)
        .map(textOf)
        .find(Boolean)
