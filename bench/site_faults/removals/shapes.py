"""The shapes of made-up site, by name. Each takes a `Random` and a number of rows."""

from functools import partial

from site_faults.removals.api_sites import ByCursor, ByLinkHeader, ByOffset, ByPage, OneByOne
from site_faults.removals.file_sites import CsvFile, Sitemaps
from site_faults.removals.html_sites import Branches, Categories, Portal, Shop

SHAPES = {
    "next-link": Shop,
    "numbered-pager": partial(Shop, pager="numbers"),
    "html-by-page": partial(Shop, pager="none"),
    "product-pages": partial(Shop, reading="links"),
    "join": partial(Shop, reading="join"),
    "categories": Categories,
    "categories-to-product-pages": partial(Categories, pager="numbers", reading="links"),
    "categories-with-join": partial(Categories, reading="join"),
    "inputs": Branches,
    "login": Portal,
    "by-page": ByPage,
    "by-page-with-total": partial(ByPage, total="body"),
    "by-page-with-total-header": partial(ByPage, total="header"),
    "by-page-from-zero": partial(ByPage, first=0),
    "one-record-a-page": OneByOne,
    "by-offset": ByOffset,
    "by-offset-with-total": partial(ByOffset, total="body"),
    "by-fixed-offset": partial(ByOffset, is_fixed=True),
    "by-fixed-offset-with-total": partial(ByOffset, is_fixed=True, total="body"),
    "by-cursor": ByCursor,
    "by-cursor-with-while": partial(ByCursor, says_more=True),
    "by-cursor-with-total": partial(ByCursor, total="body"),
    "by-link-header": ByLinkHeader,
    "by-link-header-with-total-header": partial(ByLinkHeader, total="header"),
    "sitemaps": Sitemaps,
    "sitemaps-with-lastmod": partial(Sitemaps, has_lastmod=True),
    "csv": CsvFile,
}
