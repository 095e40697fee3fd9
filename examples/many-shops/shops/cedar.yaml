# A shop whose range turns over quickly, and which has an outlet.
extends: ../base.yaml
start: https://cedar.example/
checks: {max_removed: 60%}

pages:
  product:
    record:
      fields:
        price: {meta: "product:price:amount"}
        stock: {css: .stock, type: integer}
  listing:
    follow: [..., a.outlet]         # the base's links, and one more
