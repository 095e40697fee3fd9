"""Decide which of a table's new and changed values are suspect.

A changed value is believed only if it was found in the same way as the published one.
`compare.Comparison` takes a table's changes in batches, through these steps:

1. `records`: pair each record with its published version. A new record is paired with a lost one,
   if it looks like that one under a misread key.
2. `archived_pages`: find the old and the new value again in their archived pages. Each gives a
   *trace*, which says how the value was found: its label, its currency, its place, and so on.
   `carried_values` finds the listing for a value that a link brought.
3. List the *findings* against each change. `trace_signs` compares the two traces, and
   `shape_signs` and `text_signs` compare the two values. `findings` has the types that they share.
4. `evidence`: keep the findings that the rest of the table confirms, as some count only if they
   are common, or have no precedent. `published_values` says what is usual, and finds precedents.
5. `new_values`: compare the values that have no earlier one with other records' values.
6. `evidence`: where half of a page's rows are suspect in a field, suspect the rest too.

`compare.unchanged_suspects` also tries a sample of the figures that did not change. What then
becomes of a suspect record is up to `publish.withholding`.
"""
