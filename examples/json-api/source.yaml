# An API behind OAuth2, asked only for the orders that changed since the last run.
name: json-api
start:
  url: https://api.example/v1/orders
  query: {updated_since: "{watermark}"}
watermark: {field: updated, start: "2026-01-01T00:00:00Z"}

oauth2:
  url: https://api.example/oauth/token
  client_id: ${API_CLIENT_ID}
  client_secret: ${API_CLIENT_SECRET}
  form: {scope: orders.read}

pages:
  orders:
    paginate: {param: cursor, json: meta.next, while: meta.has_more, total: meta.total}
    error_if: {json: errors}        # this API reports its errors with a 200
    record:
      key: id
      each: {json: orders}
      fields:
        id: {json: id, type: integer}
        amount: {json: amount, type: decimal}
        updated: {json: updated_at, type: datetime}
