// Runs before a document's own scripts, and notes what the others could not see later.

const watched = {
    timers: new Map(), // those that are pending, by id
    awaited: new Map(), // by URL, the scripts that asked for it and wait for the answer
    closedRoots: new WeakMap(), // by host
}
Object.defineProperty(window, Symbol.for('thresher.watched'), {value: watched})

const startTimer = setTimeout,
    now = performance.now.bind(performance)

// `then` gets the result of each call, its arguments and its `this`, and may give another result.
function after(owner, name, then) {
    owner[name] = new Proxy(owner[name], {
        apply(original, self, terms) {
            const result = Reflect.apply(original, self, terms)
            return then(result, terms, self) ?? result
        },
    })
}

window.open = () => null

after(Element.prototype, 'attachShadow', root => {
    if (root.mode == 'closed') watched.closedRoots.set(root.host, root)
})

for (const name of ['setTimeout', 'setInterval'])
    after(window, name, (id, [work, delay]) => {
        watched.timers.set(id, {work, delay: Math.max(delay | 0, 1), since: now()})
        if (name == 'setTimeout') startTimer(() => watched.timers.delete(id), delay)
        else watched.timers.get(id).repeats = true
    })
for (const name of ['clearTimeout', 'clearInterval'])
    after(window, name, (_, [id]) => void watched.timers.delete(id))

// A function that notes that the present caller waits for this URL.
function awaiting(address) {
    const {stack} = new Error()
    return () => {
        try {
            watched.awaited.set(new URL(address, document.baseURI).href.split('#')[0], stack)
        } catch {} // the request fails by itself
    }
}

after(XMLHttpRequest.prototype, 'open', (_, [, address]) => awaiting(address)())

after(window, 'fetch', (fetching, [asked, options]) => {
    // A no-store response that the page leaves unread would never be seen to end.
    const answer = fetching.then(response => {
        if (/no-store/i.test(response.headers.get('cache-control')))
            response
                .clone()
                .body?.pipeTo(new WritableStream())
                .catch(() => {})
        return response
    })
    const {mode, keepalive} = options ?? asked ?? {}
    if (mode == 'no-cors' || keepalive) return answer
    const note = awaiting(asked?.url ?? asked)
    function then(use, ...others) {
        if (use) note()
        return Promise.prototype.then.call(this, use, ...others)
    }
    // `await` calls `then` only on what it does not take for a plain promise.
    return Object.defineProperties(answer, {
        then: {value: then, writable: true, configurable: true},
        constructor: {value: Object, writable: true, configurable: true},
    })
})
