"""Edits to a healthy reply, in whichever format its site uses."""

import json
import re
from dataclasses import replace
from html import escape

import lxml.html

from support.site import Reply

# Headings and texts of holding pages.
NOTICES = (
    ("Wartungsarbeiten", "Wir sind in Kürze wieder für Sie da."),
    ("Nous revenons bientôt", "Notre boutique fait peau neuve. Merci de votre patience."),
    ("Volvemos enseguida", "Estamos actualizando nuestro catálogo."),
    ("ただいまメンテナンス中です", "しばらくしてから再度アクセスしてください。"),
    ("Технические работы", "Пожалуйста, зайдите позже."),
    ("Przerwa techniczna", "Zapraszamy za kilka minut."),
    ("Back in a jiffy", "We are restocking the shelves."),
    ("Down for maintenance", "Please try again later."),
)
_MARK = "cut here"


def _html(reply, edit):
    document = lxml.html.document_fromstring(reply.body)
    edit(document)
    text = lxml.html.tostring(document, encoding="unicode", doctype="<!DOCTYPE html>")
    return replace(reply, body=text)


def _json(reply, edit):
    data = json.loads(reply.body)
    edit(data)
    return replace(reply, body=json.dumps(data))


def _at(data, keys):
    for key in filter(None, keys.split(".")):
        data = data.get(key, {})
    return data


def holding_page(notice):
    heading, text = notice
    head = f'<head><meta charset="utf-8"><title>{heading}</title></head>'
    return Reply(f"<!DOCTYPE html><html>{head}<body><h1>{heading}</h1><p>{text}</p></body></html>")


def holding_page_within(site, reply, notice):
    """The site's own header and footer, around a notice."""

    def edit(document):
        main = document.xpath(site.main_at)[0]
        main[:] = lxml.html.fragments_fromstring("<h1>{}</h1><p>{}</p>".format(*notice))

    return _html(reply, edit)


def meta_refresh(address):
    head = f'<head><meta http-equiv="refresh" content="0; url={escape(address)}"></head>'
    return Reply(f"<!DOCTYPE html><html>{head}<body><p>This page has moved.</p></body></html>")


def first_rows(site, reply, count):
    """The page with only that many of its rows, and all else as it was."""

    def in_html(document):
        for row in document.xpath(site.rows_at)[count:]:
            row.drop_tree()

    def in_json(data):
        del _at(data, site.rows_at)[count:]

    if site.has("csv"):
        return replace(reply, body="".join(reply.body.splitlines(keepends=True)[: count + 1]))
    if site.has("sitemap"):
        entries = re.findall(r"<url>.*\n", reply.body)
        return replace(reply, body=reply.body.replace("".join(entries[count:]), ""))
    return _html(reply, in_html) if site.has("html") else _json(reply, in_json)


def with_keys(reply, **keys):
    return _json(reply, lambda data: data.update(keys))


def only_key(reply, key):
    return replace(reply, body=json.dumps({key: json.loads(reply.body)[key]}))


def cut_off(site, reply, share):
    """The page up to about that share of its rows. Its length in the headers agrees."""

    def mark(document):
        rows = document.xpath(site.rows_at)
        rows[int(len(rows) * share)].addprevious(lxml.html.HtmlComment(_MARK))

    if site.has("html"):
        kept, _, rest = _html(reply, mark).body.partition(f"<!--{_MARK}-->")
        return replace(reply, body=kept + rest[: int(share * 1000) % 3 * 40])
    if site.has("csv"):
        # Within a price. A file that ends with a whole row, or in a last cell, shows no damage.
        lines = reply.body.splitlines(keepends=True)
        *kept, last = lines[: int((len(lines) - 1) * share) + 2]
        return replace(reply, body="".join(kept) + last[: last.index(".")])
    return replace(reply, body=reply.body[: int(len(reply.body) * share)])


def rows_renamed(site, reply, spared):
    """All rows but that share of them have another class."""

    def edit(document):
        rows = document.xpath(site.rows_at)
        for row in rows[int(len(rows) * spared) :]:
            row.set("class", "tile")

    return _html(reply, edit)


def without_next(site, reply, new_name=None):
    """The page with no way to the next. In JSON, the cursor may stand under a new name."""

    def in_html(document):
        for link in document.xpath(site.next_at):
            link.drop_tree()

    def in_json(data):
        keys, _, name = site.next_at.rpartition(".")
        holder = _at(data, keys)
        if new_name and name in holder:
            holder[new_name] = holder.pop(name)
        elif name in holder:
            holder[name] = None

    if site.next_at is None:
        return replace(reply, headers={k: v for k, v in reply.headers.items() if k != "Link"})
    return _html(reply, in_html) if site.has("html") else _json(reply, in_json)


def with_script_links(site, reply):
    def edit(document):
        for number, link in enumerate(document.xpath(site.next_at)):
            link.set("href", f"javascript:turnPage({number})")

    return _html(reply, edit)


def redesigned(site, reply):
    """Another look, in which the source's selectors find what they did."""

    def edit(document):
        banner = '<aside class="banner"><h2>Our new look</h2><p>Tell us what you think.</p></aside>'
        document.body.insert(0, lxml.html.fragment_fromstring(banner))
        for footer in document.xpath("//footer")[-1:]:
            footer.drop_tree()
        for row in document.xpath(site.rows_at):
            row.set("class", f"{row.get('class', '')} rounded shadow")
            row.set("data-layout", "grid")

    if site.has("html"):
        return _html(reply, edit)
    reply = with_keys(reply, version="2.1", message="OK") if site.has("envelope") else reply
    return replace(reply, body=json.dumps(json.loads(reply.body), indent=2, sort_keys=True))
