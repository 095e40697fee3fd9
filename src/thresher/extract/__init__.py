"""A capture in; parts, links and dead letters out. No network, disk, clock or randomness."""
