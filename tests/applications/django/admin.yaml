# Every product, from the list in Django's admin.
name: products
start: https://site.example/admin/shop/product/
locale: en-US
timezone: America/New_York
deny: /logout/
fetch: {rate: unlimited}
login:
  url: https://site.example/admin/login/?next=/admin/
  fill: {username: clerk, password: "${PASSWORD}"}
  success: "#logout-form"
pages:
  list:
    follow: .paginator .this-page + a
    record:
      key: id
      each: {table: "#result_list"}
      fields:
        id: {column: Id, type: integer}
        name: {column: Name}
        note: {column: Note, nulls: "-", required: false}
        maker: {column: Maker}
        price: {column: Price, type: decimal}
        stock: {column: Stock, type: integer}
        added: {column: Added, type: datetime}
