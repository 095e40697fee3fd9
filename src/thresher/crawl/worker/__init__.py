"""The worker: it leases hosts, does their jobs at their pace, and commits in batches."""
