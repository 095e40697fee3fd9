"""The demo market: an empty page that a script fills in, with a "load more" button."""

import json
from itertools import product

from thresher.demo.layout import Page, html_page

_PER_PAGE = 6
_CROPS = ("Wheat", "Barley", "Rye", "Oats", "Spelt", "Millet")
_GRADES = ("milling", "malting", "feed")

_MAIN = """<p class="eyebrow">Today’s lots</p>
<h1>The market</h1>
<noscript><p>This page needs JavaScript.</p></noscript>
<div class="grid" id="lots"></div>
<p><button id="more" hidden>Load more</button></p>
<script src="/market/market.js"></script>"""

_SCRIPT = """const lots = document.querySelector("#lots"), more = document.querySelector("#more");
let next = "/market/lots?page=1";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

async function load() {
  const page = await (await fetch(next)).json();
  for (const lot of page.lots) {
    const card = element("article", "card lot", element("h2", "crop", lot.crop),
      element("p", "tonnes", lot.tonnes + " t"), element("p", "bid", "$" + lot.bid));
    card.dataset.lot = lot.id;
    lots.append(card);
  }
  next = page.next;
  more.hidden = !next;
}

more.addEventListener("click", load);
load();
"""


def pages() -> dict[str, Page]:
    """Return the market's page, script and JSON, by path."""
    lots = [_lot(n, f"{crop}, {grade}") for n, (grade, crop) in enumerate(product(_GRADES, _CROPS))]
    found = {
        "/market/": html_page("Market", _MAIN),
        "/market/market.js": Page(_SCRIPT, "text/javascript"),
    }
    for number, first in enumerate(range(0, len(lots), _PER_PAGE), 1):
        following = f"/market/lots?page={number + 1}" if first + _PER_PAGE < len(lots) else None
        body = {"lots": lots[first : first + _PER_PAGE], "next": following}
        found[f"/market/lots?page={number}"] = Page(json.dumps(body), "application/json")
    return found


def _lot(number: int, crop: str) -> dict[str, object]:
    bid = f"{182 + number * 37 % 95}.{number * 25 % 100:02}"
    return {"id": f"L-{301 + number}", "crop": crop, "tonnes": 12 + number * 7 % 29, "bid": bid}
