"""Compare each changed value with the published one, and with how that was found.

`pages` reads both again from the archive. `ways`, `shapes` and `texts` say what one change looks
like, `weighing` sets those findings against the rest of the table, and `comparing` joins them.
`newcomers` and `unchanged` are for values that have no change to be judged by.
"""
