"""A process that leases hosts, works their jobs at their pace, and commits in batches."""
