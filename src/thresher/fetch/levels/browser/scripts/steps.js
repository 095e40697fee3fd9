// Finds the element of a step, and tells what has happened since the step.

const CONSENT = /cookie|consent|gdpr|privacy|datenschutz/i
const LONGEST_NOTICE = 5000
const NEVER_DRAWN = 'head *, option, optgroup, script, template, input[type=hidden]'
const NO_TEXT_BOX = /^(button|checkbox|file|hidden|image|radio|reset|submit)$/

let stepTarget = null,
    beforeStep = null

const plainText = text => text.replace(/\s+/g, ' ').trim().toLowerCase()
const tagAndId = element => element.localName + (element.id ? `#${element.id}` : '')

function isDrawn(element) {
    const {display, visibility} = getComputedStyle(element)
    if (display == 'contents') return shownChildren(element).some(isDrawn)
    return element.getClientRects().length > 0 && visibility == 'visible'
}

// Those whose whole text it is, or else those that hold it. Of nested ones, the innermost.
function withText(elements, text) {
    const shows = element => plainText(textOf(element) || String(element.value ?? ''))
    const exact = elements.filter(element => shows(element) == plainText(text))
    const found = exact.length ? exact : elements.filter(e => shows(e).includes(plainText(text)))
    return found.filter(outer => !found.some(inner => inner != outer && outer.contains(inner)))
}

// Chooses the best match as the step's target, and describes it. Null if the CSS is unreadable.
function locate({css, text, action}) {
    if (!tryToFind(document, {css})) return null
    let found = findShown(searchable(), [{css}])
    if (text != null) found = withText(found, text)
    const isEntered = ['fill', 'select', 'check', 'uncheck'].includes(action)
    if (isEntered) found = found.map(element => element.control ?? element) // of a label
    // Many menus and checkboxes are hidden behind a drawing of themselves.
    const mayBeHidden = isEntered && action != 'fill'
    const drawn = found.filter(e => isDrawn(e) || (action == 'wait_for' && e.matches(NEVER_DRAWN)))
    const shown = mayBeHidden && !drawn.length ? found : drawn
    const off = `:disabled, [aria-disabled=true]${action == 'fill' ? ', [readonly]' : ''}`
    const usable = shown.filter(e => !(isEntered || action == 'click') || !e.matches(off))
    stepTarget = usable[0] ?? shown[0] ?? found[0]
    if (!stepTarget) return {state: 'absent'}
    const {localName: tag, type, checked} = stepTarget,
        ariaChecked = stepTarget.getAttribute('aria-checked')
    const isSwitch = tag == 'input' && (type == 'checkbox' || (type == 'radio' && action == 'check'))
    return {
        state: usable.length ? 'usable' : shown.length ? 'disabled' : 'hidden',
        isTextBox:
            stepTarget.isContentEditable ||
            tag == 'textarea' ||
            (tag == 'input' && !NO_TEXT_BOX.test(type)),
        isOn: isSwitch ? checked : ariaChecked && ariaChecked == 'true',
        options:
            tag == 'select'
                ? [...stepTarget.options]
                      .filter(option => !option.disabled)
                      .map(({index, value, label, selected}) => ({index, value, label, selected}))
                : null,
        isInConsentNotice: [stepTarget, ...ancestorsOf(stepTarget)].some(isConsentNotice),
        likeness: likenessOf(stepTarget),
    }
}

function isConsentNotice(element) {
    if (element.matches('html, body')) return false
    const floats = element.matches('dialog, [role$=dialog]') || isFixed(element)
    const text = floats || element == shownParent(stepTarget) ? textOf(element) : ''
    const names = `${element.id} ${element.getAttribute('class')}`
    return CONSENT.test(names) || (text.length < LONGEST_NOTICE && CONSENT.test(text))
}

const isFixed = element => getComputedStyle(element).position == 'fixed'

// A selector that tells a login's box from another with the same id or type, as a newsletter's.
const likenessOf = element =>
    ['name', 'placeholder', 'autocomplete']
        .map(name =>
            element.hasAttribute(name)
                ? `[${name}="${CSS.escape(element.getAttribute(name))}"]`
                : `:not([${name}])`,
        )
        .join('')

// A link or a form that would open another tab opens in this one.
function target() {
    for (const opener of [stepTarget.closest('a, area'), stepTarget.form])
        if (opener?.getAttribute('target') == '_blank') opener.removeAttribute('target')
    return stepTarget
}

// The name of what lies over the target, if anything does.
function cover() {
    const {left, top, width, height} = stepTarget.getBoundingClientRect()
    const over = stepTarget.getRootNode().elementFromPoint(left + width / 2, top + height / 2)
    if (!over || stepTarget.contains(over)) return null
    return tagAndId([over, ...ancestorsOf(over)].find(isFixed) ?? over)
}

// React copies what is typed into the `value` attribute, which the capture would have.
function keepOutOfHtml() {
    const box = stepTarget
    new MutationObserver(() => box.removeAttribute('value')).observe(box, {attributeFilter: ['value']})
}

const isTargetGone = () => !stepTarget?.isConnected || !isDrawn(stepTarget)
const hasAny = ({selectors}) => selectors.map(css => find(document, {css}).length > 0)
const frameMatches = ({element, css}) => findShown(searchable(), [{css}]).includes(element)
const storedForSession = () => ({...sessionStorage})

// What the source would read of this document.
function contentOf(queries) {
    const {page} = searchable(),
        fields = [...queries.lists, ...queries.pageFields]
    const rows = findAll(page, queries.hasOtherRows ? ANY_ROWS : queries.rows)
    const isAwaited = !rows.length && queries.rows.length > 0
    return isAwaited ? '' : [...rows, ...findAll(page, fields)].map(keyOf).join('\n')
}

const timerName = ({work, delay}) => `${delay} ${work}`

function beginStep({queries}) {
    // A poll sets its timer anew each time, and is no effect of the step.
    const timers = new Set([...watched.timers.values()].map(timerName))
    const content = contentOf(queries)
    const texts = new Set(textsIn(document).map(text => text.data))
    const begun = (beforeStep = {timers, content, latest: content, texts, isLeaving: false})
    addEventListener('beforeunload', () => (begun.isLeaving = true), {once: true})
}

function stepEffects({queries}) {
    const isLoading = document.readyState != 'complete'
    if (!beforeStep) return {isLoading, isNew: true, timers: []} // the step led to this document
    const content = contentOf(queries),
        texts = new Set(textsIn(document).map(text => text.data))
    const isChanging = content != beforeStep.latest
    beforeStep.latest = content
    const started = [...watched.timers.values()].filter(t => !beforeStep.timers.has(timerName(t)))
    return {
        isLoading: isLoading || beforeStep.isLeaving,
        isBusy: isChanging || find(document, {css: '[aria-busy=true]'}).some(isDrawn),
        hasChanged: content != '' && content != beforeStep.content,
        lostTexts: [...beforeStep.texts].filter(text => !texts.has(text)).length,
        newTexts: [...texts].filter(text => !beforeStep.texts.has(text)).length,
        timers: started.map(({delay}) => delay / 1000),
    }
}
