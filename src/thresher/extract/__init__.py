"""Turn a response into parts, links and dead letters. `extractor` is the way in.

Nothing here uses the network, the clock or randomness, so a replay gives what the first run gave.
"""
