# Every product, from a list view of Django REST framework.
name: products
start: https://site.example/api/products/
fetch: {rate: unlimited}
pages:
  products:
    paginate: {json: next, total: count}
    record:
      key: id
      each: {json: results}
      fields:
        id: {json: id, type: integer}
        name: {json: name}
        note: {json: note, required: false}
        maker: {json: maker}
        price: {json: price, type: decimal}
        stock: {json: stock, type: integer}
        added: {json: added, type: datetime}
