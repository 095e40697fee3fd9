"""A single-page application with a login in two steps, whose API wants a cookie and a token."""

import json
import threading
from urllib.parse import parse_qsl

from support.site import Reply

EMAIL, PASSWORD = "buyer@garage.example", "pä$$ w&rd=+1234"
STOCK = {depot: [f"{depot[0]}{number}" for number in range(12)] for depot in ("Leeds", "Bristol")}

APP = """<!doctype html><title>Dealers</title><div id=app></div><script>
const $ = css => document.querySelector(css)
const token = () => JSON.parse(localStorage.auth).token
const api = (path, options) => fetch('/api/' + path, {
    ...options,
    headers: localStorage.auth ? {Authorization: `Bearer ${token()}`} : {},
})
function askForEmail() {
    history.replaceState(null, '', '/login')
    app.innerHTML = '<input id=email name=email><button id=next>Next</button>'
    next.onclick = () => setTimeout(askForPassword, 200, email.value)
}
function askForPassword(email) {
    app.innerHTML = '<form><input id=password name=secret></form><p role=alert></p>'
    $('form').onsubmit = async event => {
        event.preventDefault()
        const body = JSON.stringify({email, password: password.value})
        const reply = await api('session', {method: 'POST', body})
        if (!reply.ok) return $('p').textContent = `${password.value} is not the password`
        localStorage.auth = await reply.text()
        sessionStorage.tab = 'signed in'
        history.pushState(null, '', '/stock')
        showStock()
    }
}
function showStock() {
    app.innerHTML = `<b id=account>Account</b><form><input id=search></form>
        <select id=size><option value=s>10 per page<option value=l>100 per page</select><ul></ul>`
    if (!document.cookie.includes('ok=1')) {
        app.insertAdjacentHTML('beforeend',
            '<div style="position:fixed;inset:0"><button id=accept>OK</button></div>')
        accept.onclick = () => { document.cookie = 'ok=1; path=/'; accept.parentNode.remove() }
    }
    const load = async () => {
        const reply = await api(`stock?depot=${search.value}&size=${size.value}`)
        const skus = reply.ok ? await reply.json() : []
        $('ul').innerHTML = skus
            .map(sku => `<li class=part><a href=/api/parts/${sku}>${sku}</a>`).join('')
    }
    $('form').onsubmit = event => { event.preventDefault(); load() }
    size.onchange = () => setTimeout(load, 700)
    load()
}
localStorage.auth && sessionStorage.tab ? showStock() : askForEmail()
</script>"""


class Dealers:
    """`sessions` has the requests that each login has left."""

    def __init__(self, *sites):
        self.sessions, self.sign_ins, self.first_lasts = {}, 0, 1000
        self._lock = threading.Lock()
        for site in sites:
            site["/login"] = site["/stock"] = APP
            site["/api/session"], site["*"], site["/robots.txt"] = self.sign_in, self.api, 404

    def sign_in(self, request):
        self.sign_ins += 1
        if json.loads(request.body) != {"email": EMAIL, "password": PASSWORD}:
            return 401
        name = f"session-number-{self.sign_ins}"
        self.sessions[name] = 1000 if self.sessions else self.first_lasts
        cookie = {"Set-Cookie": f"sid={name}; Path=/; HttpOnly"}
        return Reply(json.dumps({"token": f"token-of-{name}"}), 200, cookie)

    def api(self, request):
        name = (request.headers["Authorization"] or "").removeprefix("Bearer token-of-")
        with self._lock:
            if not self.sessions.get(name) or f"sid={name}" not in request.headers["Cookie"]:
                return 401
            self.sessions[name] -= 1
        path, _, query = request.path.partition("?")
        if path == "/api/stock":
            asked = dict(parse_qsl(query))
            skus = STOCK.get(asked.get("depot"), ["offer"])
            reply = skus[: 100 if asked["size"] == "l" else 10]
        else:
            reply = {"sku": path.rpartition("/")[2], "price": "9.50"}
        return Reply(json.dumps(reply), 200, {"Content-Type": "application/json"})
