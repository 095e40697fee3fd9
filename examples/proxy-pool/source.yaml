# A shop that turns some addresses away, through a pool of HTTP and SOCKS proxies.
name: proxy-pool
start: https://shop.example/products

fetch:
  proxy:
    - "http://me:${PROXY_PASSWORD}@proxy.example:8080"
    - "${MORE_PROXIES}"

pages:
  product:
    match: /products/
    blocked_if: .access-denied
    record:
      key: sku
      fields:
        sku: .sku
        price: {css: .price, type: decimal}
  list:
    blocked_if: .access-denied
    follow: a
