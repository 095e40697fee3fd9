"""Expressions such as `qty * price`: exact in decimals, bounded, and blind to all but their names.

They have Python's syntax, without loops, assignments or any object's attributes.

1. `syntax` parses the text, and rewrites it as calls of named operations.
2. `operations` defines those, each with the types that it takes and gives.
3. `expression` checks the types before there is any row, and evaluates with simpleeval.
"""
