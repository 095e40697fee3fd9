# Every product, from a GraphQL connection.
name: products
start:
  url: https://site.example/graphql
  json:
    query: |
      query ($after: String) {
        products(first: 50, after: $after) {
          pageInfo { endCursor hasNextPage }
          edges { node { number name note maker price stock added } }
        }
      }
    variables: {after: null}
fetch: {rate: unlimited}
pages:
  products:
    paginate:
      param: variables.after
      json: data.products.pageInfo.endCursor
      while: data.products.pageInfo.hasNextPage
    record:
      key: id
      each: {json: "data.products.edges[].node"}
      fields:
        id: {json: number, type: integer}
        name: {json: name}
        note: {json: note, required: false}
        maker: {json: maker}
        price: {json: price, type: decimal}
        stock: {json: stock, type: integer}
        added: {json: added, type: datetime}
