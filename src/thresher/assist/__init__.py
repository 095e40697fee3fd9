"""Draft new sources and repair broken ones, with no language model and no outside service.

`places` finds where values stand in a page. `fields`, `rows` and `links` make candidate definitions
for them, and `trial` judges those by running the real extractor.
"""
