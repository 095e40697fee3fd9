# A German shop, with its own theme.
extends: ../base.yaml
start: https://birke.example/
locale: de-DE
deny: /warenkorb                    # as well as the base's

pages:
  product:
    match: /artikel/
    record:
      fields:
        price: .preis               # still a decimal, and still at least 0
        brand: null                 # this shop has no such column
