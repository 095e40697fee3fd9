# Every product, from a GridView. Its pager's links say which page they ask for.
name: gridview
start: https://site.example/gridview.aspx
fetch: {rate: unlimited}
locale: en-US
pages:
  grid:
    follow: .pager a
    record:
      key: id
      each: tr.row
      fields:
        id: {css: "td:nth-child(2)", type: integer}
        name: td:nth-child(3)
        note: {css: "td:nth-child(4)", required: false}
        maker: td:nth-child(5)
        price: {css: "td:nth-child(6)", type: decimal}
        stock: {css: "td:nth-child(7)", type: integer}
        added: {css: "td:nth-child(8)", type: datetime}
