# What every shop on one platform has in common. It has no `start`, so it is not run by itself.
locale: en-US
schedule: 1d
deny: [/cart, /account]
checks: {max_removed: 25%}

pages:
  product:
    match: /products/
    record:
      table: products               # each shop has a table of its own with this name
      key: sku
      fields:
        sku: .sku
        name: h1
        price: {css: .price, type: decimal, min: 0}
        brand: {css: .brand, required: false}
  listing:
    follow: [a.product, "a[rel=next]"]
