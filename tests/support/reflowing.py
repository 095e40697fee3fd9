"""A list whose rows move up when one goes, as a real one's do, and what a test asks about gaps."""

import json
from urllib.parse import parse_qsl, urlsplit

import thresher

from support.site import Reply

ROWS = {"each": "li.row", "key": "sku", "fields": {"sku": ".sku", "name": ".name"}}
ITEMS = {
    "each": {"json": "items"},
    "key": "sku",
    "fields": {n: {"json": n} for n in ROWS["fields"]},
}
JOINED = ROWS | {"join": {"css": "a.sku", "page": "item"}}
NUMBERS = {"param": "page", "start": 1}
ITEM = {"match": "/p/", "record": {"key": "sku", "fields": {"sku": "h1", "price": ".price"}}}

# The kinds of page that read a `Shelf`, by how they come to its rows.
WAYS = {
    "next": {"list": {"follow": "a.next", "record": ROWS}},
    "pager": {"list": {"follow": "nav a", "record": ROWS}},
    "numbers": {"list": {"paginate": NUMBERS, "record": ROWS}},
    "details": {"item": ITEM, "list": {"follow": ["a.sku", "a.next"]}},
    "join": {
        "item": {"match": "/p/", "fields": {"price": ".price"}},
        "list": {"follow": "a.next", "record": JOINED},
    },
    "api": {"list": {"paginate": NUMBERS, "record": ITEMS}},
    "total": {"list": {"paginate": NUMBERS | {"total": "total"}, "record": ITEMS}},
    "cursor": {"list": {"paginate": {"param": "after", "json": "next"}, "record": ITEMS}},
}
HOLDING = "<html><body><h1>Wir sind gleich wieder da</h1><p>Bitte etwas Geduld.</p></body></html>"


def page_of(inner):
    return f"<html><body><header>Mill Shop</header><main>{inner}</main></body></html>"


def row(sku):
    return (
        f'<li class="row"><a class="sku" href="/p/{sku}">{sku}</a>'
        f'<span class="name">Mug {sku.lower()}x</span></li>'
    )


def urlset(skus):
    return f"<urlset>{''.join(f'<url><loc>/p/{sku}</loc></url>' for sku in skus)}</urlset>"


def as_json(data, status=200, **headers):
    return Reply(json.dumps(data), status, {"Content-Type": "application/json", **headers})


def cut(body):
    return body[: body.index("</li>") + 12]


def renamed(body):
    return body.replace('class="row"', 'class="card"')


class Shelf:
    """`faults[n]` is page n's reply, or a function of its text. `before[n]` is called once."""

    def __init__(self, site, way="next", count=18, size=3, name="a"):
        self.site, self.way, self.size, self.path = site, way, size, f"/{name}"
        self.url = site.url + self.path
        self.skus = [f"{name.upper()}{number:02}" for number in range(1, count + 1)]
        self.faults, self.before, self.pinned = {}, {}, []
        self.past_the_end, self.sidebar, self.first = None, "", 1
        self.json_type = "application/json"
        site[self.path] = self._answer
        site["*"] = lambda seen: self._item(seen.path[3:]) if seen.path[:3] == "/p/" else 404

    def source(self, project, **keys):
        return project.source(self.site, **{"start": self.url, "pages": WAYS[self.way]} | keys)

    def collected(self, project, **keys):
        source = self.source(project, **keys)
        assert (thresher.run(source).status, published()) == ("ok", sorted(self.skus)), letters()
        return source

    def on(self, number):
        return self.skus[(number - 1) * self.size : number * self.size]

    def withdraw(self, *skus):
        self.skus = [sku for sku in self.skus if sku not in skus]

    def page_url(self, number):
        return f"{self.url}?page={number}"

    def text(self, number, skus=None):
        skus = self.pinned + (self.on(number) if skus is None else skus)
        last = -(-len(self.skus) // self.size)
        if self.way in ("api", "total", "cursor"):
            items = [{"sku": sku, "name": f"Mug {sku.lower()}x"} for sku in skus]
            more = {"next": skus[-1] if skus and skus[-1] != self.skus[-1] else None}
            extra = {"total": {"total": len(self.skus)}, "cursor": more}.get(self.way, {})
            return json.dumps({"items": items} | extra)
        pager = [f'<a href="{self.path}?page={n}">{n}</a>' for n in range(2, last + 1)]
        pager = pager if self.way == "pager" else []
        if number < last and self.way != "numbers":
            pager.append(f'<a class="next" href="{self.path}?page={number + 1}">Next</a>')
        rows = f"<ul>{''.join(map(row, skus))}</ul>" if skus else "<p>No products found</p>"
        return page_of(f"{rows}<nav>{''.join(pager)}</nav><aside>{self.sidebar}</aside>")

    def _answer(self, seen):
        query = dict(parse_qsl(urlsplit(seen.path).query))
        number = int(query.get("page", self.first)) + 1 - self.first
        if after := query.get("after"):
            number = 1 + -(-sum(sku <= after for sku in self.skus) // self.size)
        self.before.pop(number, lambda: None)()
        skus = [sku for sku in self.skus if sku > after][: self.size] if after else self.on(number)
        reply = self.faults.get(number, None if skus else self.past_the_end)
        text = self.text(number, skus)
        reply = text if reply is None else reply(text) if callable(reply) else reply
        is_json = isinstance(reply, str) and reply.startswith("{")
        return Reply(reply, headers={"Content-Type": self.json_type}) if is_json else reply

    def _item(self, sku):
        return page_of(f'<h1>{sku}</h1><p class="price">{sku[1:]}.50</p>')


def published():
    return sorted(row["sku"] for row in thresher.records("shop"))


def stale():
    return sorted(row["sku"] for row in thresher.records("shop", provenance=True) if row["_stale"])


def letters():
    return list(thresher.dead_letters("shop"))


def causes(summary):
    return {gap.cause for gap in summary.gaps}


def removals(summary):
    found = thresher.changes("shop", run=summary.run)
    return {row["key"]: row["why"] for row in found if row["change"] == "removed"}


def assert_a_lasting_gap(source, site, cause, doubted):
    """A run, a replay and a second run all keep every row, and say why. `cause` may be a set."""
    before, allowed = published(), {cause} if isinstance(cause, str) else cause
    for read in (thresher.run, thresher.replay, thresher.run):
        site.seen.clear()
        summary = read(source)
        found = (summary.status, summary.published, published())
        assert found == ("partial", True, before), (read.__name__, found, summary.gaps)
        assert summary.gaps and causes(summary) <= allowed, (read.__name__, summary.gaps)
        assert set(stale()) >= set(doubted) and summary.in_doubt == len(stale()), stale()
        assert {gap.url for gap in summary.gaps} <= {letter["url"] for letter in letters()}, (
            letters()
        )
        assert read is thresher.run or not site.seen
    return summary


def assert_all_is_well(source, skus):
    summary = thresher.run(source)
    assert (summary.status, summary.gaps, summary.in_doubt) == ("ok", [], 0), summary.gaps
    assert (published(), stale(), letters()) == (sorted(skus), [], []), (published(), letters())
    return summary
