# A single-page application with a login in two steps. A browser signs in once, and searches the
# stock of each depot. The parts themselves come from the application's API, over plain HTTP.
name: dealer-app
start: https://dealers.example/stock
inputs:
  depot: [Leeds, Bristol]
fetch:
  levels: [http, browser]
login:
  url: https://dealers.example/login
  steps:
    - {fill: "#email", value: "${DEALER_EMAIL}"}
    - {click: "#next"}
    - {fill: "#password", value: "${DEALER_PASSWORD}"}
    - {press: Enter}
  success: "#account"
pages:
  part:
    match: /api/parts/
    record:
      key: sku
      fields:
        sku: {json: sku}
        depot: {input: depot}
        price: {json: price, type: decimal}
  stock:
    steps:
      - {click: "#accept"}
      - {fill: "#search", value: "{depot}"}
      - {press: Enter}
      - {select: "#size", value: 100 per page}
    follow: .part a
