"""Articles for a site, and a source that crawls them."""

import thresher

from support.site import links

_FILLER = "The miller wrote this down at length, so that a reader has something to read. " * 5


def article(title, text, head=""):
    return (
        f"<html><head><title>{title}</title>{head}</head><body>"
        "<nav><a href='/'>navigation</a></nav>"
        f"<article><p>{text}</p><p>{_FILLER}</p></article><footer>imprint</footer></body></html>"
    )


def crawl(project, site, pages=None, name="notes", **options):
    """Run a source of every page that the site has, these among them."""
    site.pages |= pages or {}
    site["/"] = links(*(path for path in site.pages if path not in ("/", "/robots.txt")))
    return thresher.run(project.source(site, name, pages={"page": {"follow": "a"}}), **options)


def paths(results):
    return ["/" + hit["url"].split("/", 3)[3] for hit in results]


def found(query, **options):
    return paths(thresher.search(query, **options))
