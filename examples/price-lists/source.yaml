# One table of prices, from suppliers who each publish theirs in another form.
name: price-lists
start: {url: "https://suppliers.example/", page: index}
locale: en-GB
fetch: {rate: 1/s}

pages:
  index:
    follow:
      - {css: a.export, page: export}
      - {css: a.sheet, page: sheet}
      - {css: a.shop, page: shop}
      - {css: a.cards, page: cards}

  export:                           # JSON lines, by themselves or in a zip
    record:
      each: {json: "@"}
      key: code
      fields: &by_key
        code: {json: code}
        name: {json: name}
        price: {json: price, type: decimal}

  sheet:                            # a workbook, CSV, a PDF, or JSON with `columns` and `rows`
    record:
      each: {table: "*"}
      key: code
      fields:
        code: {column: Code}
        name: {column: Name}
        price: {column: Price, type: decimal}

  shop:                             # `const products = […]`, or the props of a Next.js page
    record:
      each: {css: script, json: products}
      key: code
      fields: *by_key

  cards:                            # HTML within JSON, as a "Load more" button gets it
    paginate: {next: {json: pager, css: a.next}}
    record:
      each: {json: html, css: .card}
      key: code
      fields:
        code: {attr: data-code}
        name: h2
        price: {css: .price, type: decimal}
