"""Turn a run's staged parts into clean tables with history, and read those tables back.

To publish a run:

1. `coverage` decides which records may be removed.
2. `publication` writes a draft, which readers do not see yet. For each table, `merge` turns parts
   into versions, `comparison` finds suspect values, and `withholding` keeps those out.
3. `checks` judges the `table_stats` that the merge counted, and may hold the run.
4. `publication.make_visible` shows the draft, and `sharing` updates the shared tables.

`rollback` undoes a publication. `clean_table`, `changes` and `export` read what was published.
"""
