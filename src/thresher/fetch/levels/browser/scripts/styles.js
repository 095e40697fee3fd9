// What only a style sheet hides or strikes through, where that bears on a field's value.

const SHORT_TEXT = 80 // hidden text in a longer one is the rest of a passage

const isRendered = element =>
    element.checkVisibility({visibilityProperty: true}) ||
    getComputedStyle(element).display == 'contents'
const isForPrograms = element => element.matches('meta, link, script, style, input, option, title')

// By element, the declarations to add to its `style` attribute.
function stylesToWrite(fields, real) {
    const read = new Set(fields.flatMap(field => field.matches))
    const styles = new Map(),
        looked = new Set()
    const isHidden = element =>
        real(element) && !isForPrograms(element) && !isRendered(real(element))
    const hide = element => styles.set(real(element), 'display:none')
    const strike = element => {
        if (looked.has(element) || !real(element)) return
        looked.add(element)
        const isStruck = getComputedStyle(real(element)).textDecorationLine.includes('line-through')
        if (isStruck && !element.matches('del, s, strike') && !styles.has(real(element))) {
            styles.set(real(element), 'text-decoration:line-through')
        }
    }
    for (const {within, matches} of fields) {
        const hasAChoice = matches.length > 1 && !matches.every(isHidden)
        for (const match of matches) {
            const around = []
            for (let at = match.parentElement; at && at != within; at = at.parentElement)
                around.push(at)
            const inner = [...match.querySelectorAll('*')]
            for (const element of [match, ...inner, ...(hasAChoice ? around : [])]) strike(element)
            if (hasAChoice && isHidden(match) && !around.some(outer => read.has(outer))) hide(match)
            if (!inner.length || match.textContent.trim().length > SHORT_TEXT) continue
            const texts = textsIn(match).map(text => text.parentElement),
                hidden = texts.filter(isHidden)
            if (hidden.length < texts.length && !isHidden(match)) hidden.forEach(hide)
        }
    }
    return styles
}

function writeStyles(styles, copies) {
    for (const [element, style] of styles) {
        copies
            .get(element)
            ?.setAttribute('style', `${element.getAttribute('style') ?? ''};${style}`)
    }
}
