"""Compare each changed value with the published one, and with how that was found.

`pages` reads both again from the archive. `ways` and `shapes` say what one change looks like,
`weighing` sets those findings against the rest of the table, and `comparing` joins them.
"""
