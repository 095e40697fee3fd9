# The ids from a GraphQL connection, and then a query for each of them.
name: nodes
start:
  url: https://site.example/graphql?list
  json:
    query: |
      query ($after: String) {
        products(first: 50, after: $after) { pageInfo { endCursor hasNextPage } edges { node {id} } }
      }
    variables: {after: null}
  page: ids
fetch: {rate: unlimited, concurrency: 4}
pages:
  ids:
    paginate:
      param: variables.after
      json: data.products.pageInfo.endCursor
      while: data.products.pageInfo.hasNextPage
    follow:
      each: {json: "data.products.edges[].node"}
      vars: {id: {json: id}}
      request:
        url: /graphql
        json: {query: '{product(id: "{id}") {number name note maker price stock added}}'}
        page: product
  product:
    record:
      key: id
      each: {json: data.product}
      fields:
        id: {json: number, type: integer}
        name: {json: name}
        note: {json: note, required: false}
        maker: {json: maker}
        price: {json: price, type: decimal}
        stock: {json: stock, type: integer}
        added: {json: added, type: datetime}
