"""Made-up sites whose lists are files: sitemaps, and a CSV file."""

import re
from datetime import date, timedelta

from site_faults.removals import markup
from site_faults.removals.html_sites import Shop
from site_faults.removals.made_site import WHOLE, MadeSite
from site_faults.served_site import path
from site_faults.subject import Place

from support.site import Reply


def _xml(root, entries):
    namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
    text = f'<?xml version="1.0"?>\n<{root} xmlns="{namespace}">\n{"".join(entries)}</{root}>\n'
    return Reply(text, headers={"Content-Type": "application/xml"})


class Sitemaps(Shop):
    """An index of a few sitemaps, which lead to the products' pages."""

    def __init__(self, random, rows, has_lastmod=False, **options):
        whole = {"groups": random.choice([2, 2, 5]), "page_size": WHOLE, "pin": "none"}
        super().__init__(random, rows, reading="links", **options | whole)
        self._has_lastmod = has_lastmod
        self.traits = {"made", "sitemap", "sortable", "groups", "menu"}
        self.traits |= set() if has_lastmod else {"products"}

    def spec(self):
        product = {"match": "/p/", "record": {"key": "id", "fields": markup.FIELDS}}
        return {"sitemaps": f"{self.url}/sitemap.xml", "pages": {"product": product}}

    def locate(self, request):
        found = re.fullmatch(r"/sitemap-(\d+)\.xml", path(request))
        return Place(int(found[1]), 1) if found else None

    def fetch(self, request):
        if path(request) != "/sitemap.xml":
            return super().fetch(request)
        groups = [group for group in self.catalogue.groups() if group not in self.unlinked]
        entries = [f"<sitemap><loc>{self.url}/sitemap-{one}.xml</loc></sitemap>" for one in groups]
        return _xml("sitemapindex", entries)

    def listing(self, place):
        products = self.shown(place)
        return _xml("urlset", map(self._entry, products)) if products else self.error(404)

    def _entry(self, product):
        lastmod = f"<lastmod>{date(2024, 1, 1) + timedelta(product.edits)}</lastmod>"
        return f"<url><loc>{self.url}/p/{product.id}</loc>{lastmod * self._has_lastmod}</url>\n"


class CsvFile(MadeSite):
    """One file with every row."""

    def __init__(self, random, rows, **options):
        super().__init__(random, rows, **options | {"page_size": WHOLE})
        self.traits |= {"csv"}

    def spec(self):
        types = {"id": "integer", "price": "decimal", "stock": "integer"}
        fields = {name: {"column": name, "type": kind} for name, kind in types.items()}
        fields["name"] = {"column": "name"}
        record = {"key": "id", "each": {"table": "stock"}, "fields": fields}
        return {"start": f"{self.url}/stock.csv", "pages": {"file": {"record": record}}}

    def locate(self, request):
        return Place(0, 1) if path(request) == "/stock.csv" else None

    def fetch(self, request):
        if not (place := self.locate(request)):
            return Reply("", 404)
        rows = [f"{one.id},{one.name},{one.price},{one.stock}\n" for one in self.shown(place)]
        kind = {"Content-Type": "text/csv; charset=utf-8"}
        return Reply("".join(["id,name,price,stock\n", *rows]), headers=kind)
