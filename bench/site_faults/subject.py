"""What faults and changes may ask of a site, whether it is made up or real."""

from contextlib import contextmanager
from math import ceil
from typing import NamedTuple


class Place(NamedTuple):
    """One page of one list, counted from 1."""

    list: int
    number: int


class Subject:
    """A site, and a source that collects a table from it. The table's key is `id`.

    A subclass sets the attributes below and has these methods:

    - `serve(folder)` is a context manager, within which `server` and `source` are set;
    - `table()` gives the true rows by id, and `lists()` the ids on each list, in order;
    - `remove(*ids)`, `reprice(*ids)`, `add(count, beside)` and `move_to_top(*ids)` change them;
    - `locate(request)` gives the `Place` that a request asks for, or None;
    - `fetch(request)` gives the healthy `Reply`, whole, whatever validators the request has.

    Its `traits` say which faults and changes make sense for it:

    html, json, csv, sitemap   the format of its lists
    rows          `rows_at` finds the rows of a page
    classes       the source finds those rows by their class
    envelope      they stand in a JSON object, which has room for a message
    keys          they show the record's key, and are more than links
    paged         a list has several pages
    next          `next_at` finds the link or cursor to the next page; else it is a Link header
    blind         pages are counted up, and neither a link nor a total says which is the last
    total         the source reads a total
    fixed step    the source adds a page's size to an offset
    shifts        pages are cut by position, so rows move from one to another
    pinned        one row is on every page
    sortable      `move_to_top` works
    ties          `fetch_with_ties(request)` works
    post          pages are asked for by POST
    login         `end_sessions()` works
    groups        it has several lists
    menu          they are linked from a menu or an index, and `unlinked` takes one off it
    products      each run asks for a page for each product
    made          it is made up
    """

    traits = frozenset()
    page_size = None
    # XPaths in HTML, and dotted keys in JSON.
    rows_at = next_at = main_at = None

    def __init__(self):
        self.tamper = None  # given a request, it returns the site's faulty reply or None
        self.asked = {}  # the last request for each place
        self.replies = {}  # the last reply to each request, by its path and body

    def has(self, *traits):
        return self.traits.issuperset(traits)

    def page_counts(self):
        """The number of pages of each list."""
        return {name: ceil(len(ids) / self.page_size) for name, ids in self.lists().items()}

    def tampered(self, request):
        """The reply that a fault gives to this request, if one does."""
        if place := self.locate(request):
            self.asked[place] = request
        return self.tamper(request) if self.tamper else None

    @contextmanager
    def answering(self, server, answer):
        """Has `answer` take the server's requests, and raises afterwards what it raised.

        The server would only hang up, so a mistake here would pass for a fault of the site.
        """
        mistakes, usual = [], server.pages.get("*", 404)

        def guarded(request):
            try:
                reply = self.replies[request.path + request.body.decode()] = answer(request)
                return reply
            except ConnectionError:
                return None
            except Exception as error:
                mistakes.append(error)
                raise

        self.server, server["*"] = server, guarded
        try:
            yield
        finally:
            server["*"] = usual
        if mistakes:
            raise mistakes[0]

    def heal(self):
        self.tamper = None
