"""Made-up shops whose lists are HTML."""

import re
from math import ceil

from site_faults.removals import markup
from site_faults.removals.made_site import MadeSite
from site_faults.served_site import path, query
from site_faults.subject import Place

from support.site import Reply, redirect

_ON_THE_LIST = {"rows": list(markup.FIELDS), "links": ["name"], "join": ["id", "price"]}


class Shop(MadeSite):
    """One list.

    `pager` is "next", "numbers" or "none", with which the source counts pages itself.
    `reading` says where a record is: "rows" on the list, "links" on the product's page, or "join".
    """

    rows_at, next_at, main_at = "//li[@class='product']", "//nav[@class='pager']/a", "//main"

    def __init__(self, random, rows, pager="next", reading="rows", **options):
        self.pager, self.reading = pager, reading
        self.can_pin = pager != "none"
        self.most_rows = 10_000 if reading == "rows" else 1000
        super().__init__(random, rows, **options)
        self.traits |= {"html", "rows", "classes", "blind" if pager == "none" else "next"}
        self.traits |= {"keys"} if reading != "links" else set()
        self.traits |= {"products"} if reading != "rows" else set()

    def spec(self):
        listing, product = {"match": "/list/", "follow": [".menu a.list"]}, {"match": "/p/"}
        if self.pager == "none":
            listing["paginate"] = {"param": "page", "start": 1}
        else:
            listing["follow"].append(".pager a")
        shown = {name: markup.FIELDS[name] for name in _ON_THE_LIST[self.reading]}
        if self.reading == "links":
            listing["follow"].append("li.product a")
            product["record"] = {"key": "id", "fields": markup.FIELDS}
        else:
            listing["record"] = {"key": "id", "each": "li.product", "fields": shown}
        if self.reading == "join":
            listing["record"]["join"] = {"css": "a", "page": "product"}
            product["fields"] = {name: markup.FIELDS[name] for name in ("name", "stock")}
        pages = {"listing": listing} | ({"product": product} if self.has("products") else {})
        return {"start": f"{self.url}/list/0", "pages": pages}

    def locate(self, request):
        if found := re.fullmatch(r"/list/(\d+)", path(request)):
            return Place(int(found[1]), max(int(query(request).get("page", 1)), 1))
        return None

    def fetch(self, request):
        if place := self.locate(request):
            return self.listing(place)
        found = re.fullmatch(r"/p/(\d+)", path(request))
        if found and (product := self.catalogue.get(int(found[1]))):
            return self.page(markup.product_page(product))
        return self.error(404)

    def listing(self, place):
        products = self.shown(place)
        rows = self.cut(products, (place.number - 1) * self.page_size)
        if rows is None:
            return self.error(int(self.end))
        pager = self._pager(place, ceil(len(products) / self.page_size))
        return self.page(markup.listing(rows, _ON_THE_LIST[self.reading], pager))

    def _pager(self, place, last):
        def link(number, text):
            return markup.link(f"/list/{place.list}" + f"?page={number}" * (number > 1), text)

        if self.pager == "numbers":
            here = min(place.number, last)
            near = range(max(here - 2, 1), min(here + 2, last) + 1)
            return "".join(f"<b>{one}</b> " if one == here else link(one, one) for one in near)
        return (
            link(place.number + 1, "Next") if self.pager == "next" and place.number < last else ""
        )

    def menu(self):
        return ""

    def page(self, main, status=200):
        return Reply(markup.page(main, self.menu()), status)

    def error(self, status):
        return self.page("<h1>Sorry, there is no such page</h1>", status)


class Categories(Shop):
    """A list for each category, with some products on two. An empty one is unlinked, and a 404."""

    def __init__(self, random, rows, **options):
        groups = random.choice([5, 6, 8])
        super().__init__(random, rows, groups=groups, **options)
        self.traits |= {"menu"}
        for product in random.sample(list(self.catalogue.values()), self.rows // 8):
            if product.groups:
                product.groups.add(random.randrange(groups))

    def spec(self):
        spec = super().spec() | {"start": f"{self.url}/"}
        spec["pages"]["home"] = {"match": "/$", "follow": ".menu a.list"}
        return spec

    def fetch(self, request):
        return self.page("<h1>Welcome</h1>") if path(request) == "/" else super().fetch(request)

    def listing(self, place):
        return super().listing(place) if self.shown(place) else self.error(404)

    def menu(self):
        groups = [group for group in self.catalogue.groups() if group not in self.unlinked]
        return "".join(
            markup.link(f"/list/{one}", f"Aisle {one}", 'class="list"') for one in groups
        )


class Branches(Shop):
    """A list for each branch, which the source names in `inputs`. An empty one says so."""

    def __init__(self, random, rows, **options):
        self._branches = 20 if rows >= 100 else 4
        super().__init__(random, rows, groups=self._branches, **options)

    def spec(self):
        spec = super().spec() | {"start": f"{self.url}/list/{{branch}}"}
        spec["pages"]["listing"]["empty_if"] = {"text": "This branch has no stock"}
        return spec | {"inputs": {"branch": list(range(self._branches))}}

    def listing(self, place):
        if self.shown(place):
            return super().listing(place)
        return self.page("<p>This branch has no stock.</p>")


class Portal(Shop):
    """A list behind a login. Strangers get a 404, a redirect, or a page with no rows."""

    def __init__(self, random, rows, **options):
        super().__init__(random, rows, **options)
        self.traits |= {"login"}
        self._session = 1
        self._strangers_get = random.choice(["404", "404", "redirect", "no rows"])
        self._success = random.choice([{}, {"success": "a.sign-out"}])

    def __str__(self):
        return f"{super().__str__()}, strangers get {self._strangers_get}, {self._success}"

    def spec(self):
        login = {"url": f"{self.url}/login", "fill": {"user": "buyer", "password": "${PASSWORD}"}}
        self.source.with_name(".env").write_text("PASSWORD=only-for-tests")
        return super().spec() | {"login": login | self._success}

    def end_sessions(self):
        self._session += 1

    def fetch(self, request):
        cookie = f"session=visit-number-{self._session}"
        if path(request) == "/login":
            if request.method == "POST":
                return redirect("/account", 303, **{"Set-Cookie": f"{cookie}; Path=/"})
            return Reply(markup.page(markup.LOGIN_FORM))
        if request.headers.get("Cookie") != cookie:
            return self._for_a_stranger()
        if path(request) == "/account":
            return self.page("<h1>Your account</h1>")
        return super().fetch(request)

    def _for_a_stranger(self):
        if self._strangers_get == "redirect":
            return redirect("/login")
        status = 404 if self._strangers_get == "404" else 200
        return Reply(markup.page("<h1>Trade only</h1>", markup.link("/login", "Sign in")), status)

    def menu(self):
        return markup.link("/logout", "Sign out", 'class="sign-out"')
