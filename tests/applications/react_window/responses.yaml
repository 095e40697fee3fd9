# Every product of a virtual list, from the JSON that the page asks for as it is scrolled.
name: products
start: https://site.example/
fetch: {rate: unlimited, levels: [browser]}
pages:
  list:
    wait_for: .product
    scroll: true
    record:
      key: id
      each: {response: /api/products, json: items}
      fields:
        id: {json: id, type: integer}
        name: {json: name}
        note: {json: note, required: false}
        maker: {json: maker}
        price: {json: price, type: decimal}
        stock: {json: stock, type: integer}
        added: {json: added, type: datetime}
