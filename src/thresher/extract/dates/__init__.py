"""Parse dates and times as sites write them. `parser` is the way in."""
