# Orders with their lines. See docs/guides/child-tables.md.
name: orders
start: https://erp.example/api/orders
pages:
  orders:
    paginate: {param: page, start: 1, total: total}
    record:
      table: orders
      each: {json: orders}
      key: id
      transform: hooks:tidy_order
      fields:
        id: {json: id, type: integer}
        number: {json: number, replace: {'^ORD-0*': ''}}
        email: {json: email}
        placed: {json: placed, type: date}
        due: {expr: placed + 30}
        is_trade: {type: boolean}
        ship_to:
          json: shipping
          fields:
            city: {json: city}
            fee: {json: fee, type: decimal}
      children:
        lines:
          each: {json: lines}
          key: [order_id, line]
          fields:
            order_id: {field: id, from: parent}
            line: {position: true}
            sku: {json: sku}
            qty: {json: qty, type: integer, min: 1}
            price: {json: price, type: decimal}
            total: {expr: qty * price}
