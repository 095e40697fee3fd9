"""The read side: one module for each noun, with its filter, its SQL and its result type.

The commands, the Python API, the JSON API and the pages all show these results, and decide nothing
about them. A query takes an open connection, and changes nothing.
"""
