# Every product of a virtual list, from the rows that it draws as it is scrolled.
name: products
start: https://site.example/
locale: en-US
fetch: {rate: unlimited, levels: [browser]}
pages:
  list:
    wait_for: .product
    scroll: true
    record:
      key: id
      each: .product
      fields:
        id: {attr: data-id, type: integer}
        name: b
        note: {css: i, required: false}
        maker: .maker
        price: {css: .price, type: decimal}
        stock: {css: .stock, type: integer}
        added: {css: time, type: datetime}
