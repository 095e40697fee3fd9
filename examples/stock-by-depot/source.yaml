# A shop whose pages are filled in by POST requests: its categories, the ids in each, then each item.
name: stock-by-depot
start: {url: "https://stock.example/api/categories", page: categories}
pages:
  categories:
    follow:
      each: {json: categories}
      vars:
        slug: {json: slug}
        category: {json: name}
        token: {json: token, from: page, track: false}
      request: {url: "/api/categories/{slug}", page: ids}
  ids:
    paginate: {json: next, total: count}
    follow:
      each: {json: ids}
      vars:
        id: {type: integer}
        depot: {json: depot, from: page}
      request:
        url: /api/item
        json: {id: "{id}", depot: "{depot}"}
        headers: {X-CSRF-Token: "{token}"}
        page: item
  item:
    record:
      key: id
      fields:
        id: {var: id, type: integer}
        category: {var: category}
        depot: {var: depot}
        name: {json: name}
        supplier_id: {json: supplier, type: integer}
      join:
        request: {url: /api/supplier, form: {id: "{supplier_id}"}}
        page: supplier
  supplier:
    fields:
      supplier: {json: name}
