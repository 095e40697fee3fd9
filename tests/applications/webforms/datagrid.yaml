# Every product, from a DataGrid. Its pager's links are named by their place in the pager.
name: datagrid
start: https://site.example/datagrid.aspx
fetch: {rate: unlimited}
locale: en-US
pages:
  grid:
    paginate: {next: .pager a, total: {css: "#total"}}
    record:
      key: id
      each: tr.row
      fields:
        id: {css: "td:nth-child(1)", type: integer}
        name: td:nth-child(2)
        note: {css: "td:nth-child(3)", required: false}
        maker: td:nth-child(4)
        price: {css: "td:nth-child(5)", type: decimal}
        stock: {css: "td:nth-child(6)", type: integer}
        added: {css: "td:nth-child(7)", type: datetime}
