"""Parts that give no record, and only say something of a row to the review at a run's end.

Each is stored as a table of its own, with a character in its name that no other table may have.
"""

SEPARATOR = ":"


def dropped(table: str) -> str:
    """Name the marks of the rows that a `transform` has dropped. Lists still count them."""
    return f"dropped{SEPARATOR}{table}"


def unlisted(table: str) -> str:
    """Name the marks of the parents whose JSON lacks the list of this table's rows."""
    return f"unlisted{SEPARATOR}{table}"


def is_mark(table: str) -> bool:
    """Return True if a part with this table is a mark."""
    return SEPARATOR in table
