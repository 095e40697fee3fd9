"""The read side: one module for each noun, with its filter, its SQL and its result type.

The commands, the Python API, the JSON API and the pages all show these results. A query is given
an open connection or database, and changes nothing in it.
"""
