"""MediaWiki on SQLite, with an article for each item. Its own scripts make every change."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from xml.sax.saxutils import escape

from support.application import PASSWORD, Source, SqliteApplication
from support.items import ITEMS
from support.php import PHP, php
from support.software import Unpacked

CORE = Unpacked("mediawiki", "mediawiki", "mediawiki-classes")
ROOT = CORE.folder / "usr/share/mediawiki"

_ARTICLE = """{{| class="wikitable"
! Maker
| {maker}
|-
! Price
| ${price:,}
|-
! In stock
| {{{{formatnum:{stock}}}}}
|}}
{note}
[[Category:Catalogue]]"""

_PAGES = """
SELECT page_id AS id, replace(page_title, '_', ' ') AS title, rev_timestamp, old_text
FROM page JOIN revision ON rev_id = page_latest JOIN slots ON slot_revision_id = rev_id
JOIN content ON content_id = slot_content_id JOIN text ON old_id = substr(content_address, 4)
WHERE page_namespace = 0 ORDER BY page_title
"""


class MediaWiki(SqliteApplication):
    needs = (PHP, CORE)
    sources = (Source("pages", "Category:Catalogue"), Source("api", "^/api.php"))

    def start(self):
        database = ["--dbtype=sqlite", "--dbname=data", f"--dbpath={self.folder}"]
        place = [f"--confpath={self.folder}", f"--server={self.url}", "--scriptpath="]
        self._script("install", *database, *place, f"--pass={PASSWORD}", "Catalogue", "Admin")
        self.environment["MW_CONFIG_FILE"] = self.assets / "settings.php"
        # Pages are numbered as they are created, so from here on each gets its item's id.
        self.sql("DELETE FROM page")
        self.sql("UPDATE sqlite_sequence SET seq = ? WHERE name = 'page'", [[ITEMS[0].id - 1]])
        self.serve(*php("-S", f"127.0.0.1:{self.port}", "-t", ROOT))

    def save(self, *items):
        pages = "".join(map(_page, items))
        self._script("importDump", input=f'<mediawiki version="0.11">{pages}</mediawiki>')

    def seed(self):
        self.save(*ITEMS)
        # Last-Modified counts whole seconds, so an edit could otherwise share the seed's.
        self.sql("UPDATE page SET page_touched = '20251001000000'")
        self.snapshot()

    def remove(self, id):
        [page] = self.sql("SELECT page_title FROM page WHERE page_id = ?", [[id]])
        self._script("deleteBatch", input=page["page_title"])

    def rows(self, source):
        return [_row(page, source) for page in self.sql(_PAGES)]

    def _script(self, name, *arguments, input=None):
        self.call(*php(ROOT / f"maintenance/{name}.php", *arguments), input=input)


def _page(item):
    text = _ARTICLE.format(**vars(item) | {"note": item.note or ""})
    text += "".join(f"[[Category:{tag}]]" for tag in item.tags)
    return f"""<page><title>{escape(item.name)}</title><ns>0</ns><revision>
        <timestamp>{item.modified:%FT%TZ}</timestamp>
        <contributor><username>Admin</username></contributor>
        <text>{escape(text)}</text></revision></page>"""


def _row(page, source):
    edited = datetime.strptime(page["rev_timestamp"], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    row = {"id": page["id"], "title": page["title"], "edited": edited}
    if source == "api":
        return row | {"wikitext": page["old_text"]}
    maker, price, stock = re.findall(r"^\| (.*)", page["old_text"], re.MULTILINE)
    return row | {
        "maker": maker,
        "price": Decimal(re.sub("[$,]", "", price)),
        "stock": int(re.sub(r"\D", "", stock)),
        "note": page["old_text"].splitlines()[-2] or None,
        "categories": re.findall(r"\[\[Category:(.*?)]]", page["old_text"]),
    }


APPLICATION = MediaWiki
