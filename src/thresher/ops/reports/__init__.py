"""How a source is doing: its quality, its gaps, its daily counts and its throughput."""
