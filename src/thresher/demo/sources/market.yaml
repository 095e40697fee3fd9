# A page that JavaScript fills in. What the browser shows is archived, so a replay needs none.
name: market
start: http://127.0.0.1:8765/market/
locale: en-US
fetch:
  rate: 50/s
  levels: [http, browser]             # each page is fetched at the cheapest that works

pages:
  market:
    wait_for: .lot                    # without it, the page counts as not rendered
    click: "#more"                    # again and again, for as long as the button shows
    record:
      table: lots
      key: lot
      each: .lot
      fields:
        lot: {attr: data-lot}
        crop: .crop
        tonnes: {css: .tonnes, regex: '\d+', type: integer}
        bid: {css: .bid, type: decimal, min: 0}
