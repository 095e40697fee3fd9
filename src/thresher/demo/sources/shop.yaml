# A shop: walk the listings, and make one record from each product page.
name: shop
start: http://127.0.0.1:8765/shop/
locale: en-US                         # settles what "$1,174.00" means
fetch: {rate: 50/s, backoff: 200ms}   # fast, since the site is local; the default is 1/s

pages:                                # a URL is of the first kind whose `match` it holds
  product:
    match: /shop/products/
    record:
      table: products
      key: sku                        # what makes it the same product in the next run
      fields:                         # a row that breaks a rule becomes a dead letter
        sku: .sku                     # a bare string is a CSS selector
        name: h1
        price: {css: .price, type: decimal, min: 0}
        stock: {css: .stock, regex: '(\S+) left', type: integer, min: 0}
        tags: {css: .tag, many: true}
        url: {page: url, type: url}
  listing:
    match: /shop/
    follow: [a.product, nav.pages a]  # robots.txt disallows one of these, so it is not fetched
