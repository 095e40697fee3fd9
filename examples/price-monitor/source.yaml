# A German shop. Prices are on the listings; the rest is on each product's own page.
name: price-monitor
start: https://shop.example/
locale: de-DE                       # 1.299,00 € is 1299.00

pages:
  category:
    match: /kategorie/
    follow: a[rel=next]
    record:
      table: products
      key: sku                      # one record, however many categories list it
      each: .produkt
      fields:
        sku: {attr: data-sku}
        price: {css: .preis, type: decimal, min: 0}
        categories: {css: h1, from: page, many: true}
      join: {css: a, page: product}

  product:
    match: /artikel/
    fields:                         # these complete the row that joins this page
      name: {jsonld: Product.name}
      brand: {jsonld: Product.brand.name, required: false}
    record:
      table: variants
      key: sku
      each: {jsonld: Product.offers}
      fields:
        sku: {json: sku}
        product: {jsonld: Product.sku, from: page}
        price: {json: price, type: decimal}     # JSON-LD ignores the locale

  home:
    follow: nav a
