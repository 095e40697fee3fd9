"""What faults and changes of values may ask of a site, whether it is made up or real."""


class ShowsValues:
    """A site whose products pass through edits on their way to its pages.

    A subclass has `products`, the true values of each by id, a `style`, and these methods:

    - `plain_row(id)` gives a product's `Row`, before any edit;
    - `pages()` gives the ids on each page of its list, in order;
    - `update(id, **values)`, `remove(*ids)` and `add_products(count)` change its own data. The last
      returns the new ids.

    Its `traits` are the fields that its source collects (`name` always, and of `price`, `brand`,
    `category`, `old_price`, `bid`, `stock`, `reviews`, `weight`, `added`, `modified`, `status`,
    `rank` and `note`), and these:

    made          it is made up, so an edit may change more of a row than its cells' values
    html, json, csv   what the source reads values from; `jsonld` and `graphql` are also `json`
    classes       the source finds a value by its class
    positional    by its position
    by label      by its label, or its column's header
    objects       by its key
    grid          the rows of a page share their headers
    labels        values have labels that a reader sees
    products      each product has a page
    currency      prices have one
    mixed         which differs between products
    tiers         there are only three prices
    rates         it is a table of exchange rates
    """

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.design = []  # edits of every row, for good
        self.faults = []  # pairs of ids and an edit of their rows, until it is healed

    def order(self):
        return [id for page in self.pages() for id in page]

    def healthy_row(self, id):
        row = self.plain_row(id)
        for edit in self.design:
            edit(row)
        return row

    def row(self, id):
        row = self.healthy_row(id)
        for ids, edit in self.faults:
            if id in ids:
                edit(row)
        return row

    def heal(self):
        super().heal()
        self.faults = []
