"""Further shapes of made-up site, for the later group.

They add these traits:

storefront    `scheme`, `token`, `slug` and `extra` say how its links and lists look
hubs          pages between the start and the lists have nothing but links
"""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from math import ceil
from random import Random

from site_faults.removals import markup
from site_faults.removals.api_sites import ByPage
from site_faults.removals.html_sites import Categories, Shop
from site_faults.served_site import path, query
from site_faults.subject import Place

from support.site import redirect


class Storefront(Shop):
    """One list, with a pager of Previous, Next and Last.

    `scheme` puts a page's number in the "query" or the "path". `extra` is one of:

    - "sidebar": each page links to three products, drawn afresh for each request;
    - "sponsored": each page of the list has one more row, drawn likewise;
    - "sorts": the list is also linked in order of price;
    - "show all": it is also linked as one page.
    """

    next_at = "//nav[@class='pager']/a[@rel='next']"

    def __init__(self, random, rows, scheme="query", extra=None, **options):
        super().__init__(random, min(rows, 1000), **options | {"pin": "none"})
        self.scheme, self.extra = scheme, extra
        self.token = ""  # a parameter that the pager carries, and that changes nothing
        self.slug = ""  # what follows the id in a product's address
        self.old_addresses = "work"  # or "redirect", or "are gone"
        self.traits |= {"storefront"}
        self._visits = Counter()

    def spec(self):
        spec = super().spec()
        if self.extra == "sidebar":
            spec["pages"]["listing"]["follow"].append("aside a")
            spec["pages"]["product"]["follow"] = "aside a"
        return spec

    def address(self, number, **parameters):
        in_path = f"/page/{number}" * (number > 1 and self.scheme == "path")
        if number > 1:
            parameters |= {"page": number} if self.scheme == "query" else {}
            parameters |= {"search": self.token} if self.token else {}
        pairs = "&".join(f"{name}={value}" for name, value in parameters.items())
        return f"/list/0{in_path}" + f"?{pairs}" * bool(pairs)

    def locate(self, request):
        """The other views of the list are no place, so faults of a page leave them alone."""
        number = self._number(request)
        return Place(0, number) if number and not self._view(request) else None

    def fetch(self, request):
        self._visits[request.path] += 1
        random = Random(f"{request.path} {self._visits[request.path]}")
        if number := self._number(request):
            return self._list(request, number, random)
        found = re.fullmatch(r"/p/(\d+)(.*)", path(request))
        if not found or not (product := self.catalogue.get(int(found[1]))):
            return self.error(404)
        if found[2] != self.slug and (reply := self._moved(f"/p/{product.id}{self.slug}")):
            return reply
        return self._with_sidebar(markup.product_page(product), random)

    def _number(self, request):
        found = re.fullmatch(r"/list/0(?:/page/(\d+))?", path(request))
        return found and int(found[1] or query(request).get("page", 1))

    def _view(self, request):
        return {k: v for k, v in query(request).items() if k in ("sort", "show", "filter")}

    def _moved(self, to):
        replies = {"redirect": redirect(to, 301), "are gone": self.error(404)}
        return replies.get(self.old_addresses)

    def _list(self, request, number, random):
        view, products = self._view(request), self.shown(Place(0, number))
        is_old = number > 1 and (
            ("/page/" in request.path) != (self.scheme == "path")
            or query(request).get("search", "") != self.token
        )
        if is_old and (reply := self._moved(self.address(number, **view))):
            return reply
        if "sort" in view:
            products.sort(key=lambda one: (one.price, one.id))
        if "filter" in view:
            products = [one for one in products if one.id % 5]
        rows = products if "show" in view else self.cut(products, (number - 1) * self.page_size)
        if rows is None:
            return self.error(int(self.end))
        if self.extra == "sponsored" and rows:
            rows.insert(random.randrange(len(rows)), random.choice(products))
        pager = "" if "show" in view else self._links(number, len(products), view)
        names = markup.FIELDS if self.reading == "rows" else ["name"]
        return self._with_sidebar(markup.listing(rows, names, pager), random)

    def _links(self, number, count, view):
        def link(number, text, attributes="", **other):
            return markup.link(self.address(number, **other or view), text, attributes)

        last = ceil(count / self.page_size)
        here = min(number, last)
        links = [link(here - 1, "Previous")] if here > 1 else []
        links += [link(here + 1, "Next", 'rel="next"'), link(last, "Last")] * (here < last)
        links += [link(1, "Cheapest first", sort="price")] * (self.extra == "sorts")
        links += [link(1, "Show all", show="all")] * (self.extra == "show all")
        return "".join(links)

    def _with_sidebar(self, main, random):
        if self.extra == "sidebar":
            others = random.sample(list(self.catalogue.values()), 3)
            links = "".join(markup.link(f"/p/{one.id}", "View") for one in others)
            main += f"<aside><h2>Others also viewed</h2>{links}</aside>"
        return self.page(re.sub(r'(href="/p/\d+)', rf"\g<1>{self.slug}", main))


class Departments(Categories):
    """The menu has three departments, and only a department's page links to its categories."""

    def __init__(self, random, rows, **options):
        super().__init__(random, rows, **options)
        self.traits |= {"hubs"}

    def spec(self):
        spec = super().spec()
        spec["pages"]["department"] = {"match": "/department/", "follow": "main a.list"}
        return spec

    def fetch(self, request):
        if not (found := re.fullmatch(r"/department/(\d)", path(request))):
            return super().fetch(request)
        groups = [one for one in self.catalogue.groups() if one % 3 == int(found[1])]
        links = "".join(markup.link(f"/list/{one}", one, 'class="list"') for one in groups)
        return self.page(f"<h1>Department</h1>{links}") if groups else self.error(404)

    def menu(self):
        departments = sorted({group % 3 for group in self.catalogue.groups()})
        return "".join(
            markup.link(f"/department/{one}", f"Floor {one}", 'class="list"') for one in departments
        )


class Register(Shop):
    """The rows are those of a table, read by their headers."""

    rows_at = "//tbody/tr"

    def __init__(self, random, rows, **options):
        super().__init__(random, rows, **options)
        self.traits -= {"classes"}

    def spec(self):
        spec = super().spec()
        types = {"id": "integer", "price": "decimal", "stock": "integer"}
        fields = {name: {"column": name, "type": kind} for name, kind in types.items()}
        fields["name"] = {"column": "name"}
        spec["pages"]["listing"]["record"] |= {"each": {"table": "#stock"}, "fields": fields}
        return spec

    def listing(self, place):
        products = self.shown(place)
        if (rows := self.cut(products, (place.number - 1) * self.page_size)) is None:
            return self.error(int(self.end))
        head = "".join(f"<th>{name}</th>" for name in markup.FIELDS)
        cells = [[f"<td>{markup.values(one, [k])}</td>" for k in markup.FIELDS] for one in rows]
        body = "".join(f"<tr>{''.join(row)}</tr>\n" for row in cells)
        pager = self._pager(place, ceil(len(products) / self.page_size))
        return self.page(
            f'<table id="stock"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
            f'<nav class="pager">{pager}</nav>'
        )


class _Posted:
    """The list is the result of a search form, whose body has the page's number."""

    def __init__(self, random, rows, **options):
        super().__init__(random, rows, **options)
        self.traits |= {"post"}

    def spec(self):
        spec = super().spec()
        return spec | {"start": {"url": spec["start"], "form": {"q": "all", "page": "1"}}}

    def locate(self, request):
        return super().locate(self._as_a_get(request))

    def fetch(self, request):
        return super().fetch(self._as_a_get(request))

    def _as_a_get(self, request):
        if not request.body:
            return request
        return replace(request, path=f"{path(request)}?{request.body.decode()}", body=b"")


class SearchForm(_Posted, Shop):
    pass


class SearchApi(_Posted, ByPage):
    def paginate(self):
        return {"param": "page", "start": 1}


LATER_SHAPES = {
    "path-pager": partial(Storefront, scheme="path"),
    "path-pager-to-product-pages": partial(Storefront, scheme="path", reading="links"),
    "random-sidebar": partial(Storefront, extra="sidebar", reading="links"),
    "sponsored-rows": partial(Storefront, extra="sponsored"),
    "sort-variants": partial(Storefront, extra="sorts"),
    "show-all": partial(Storefront, extra="show all"),
    "departments": Departments,
    "departments-to-product-pages": partial(Departments, reading="links"),
    "table": Register,
    "search-form": partial(SearchForm, pager="none"),
    "search-api-with-total": partial(SearchApi, total="body"),
}
