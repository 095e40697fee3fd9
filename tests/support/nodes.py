"""Nodes and leases, as a test makes them up or reads them."""

from thresher.store import leases
from thresher.store.runtime import nodes

# For a query's FROM: each run with its lease's `owner` and `lease_until`.
RUNS_WITH_LEASES = "thresher_runs run JOIN thresher_leases ON resource = 'run ' || run.id"


def add_node(conn, role, owner=None, kinds="crawl", **about):
    nodes.heartbeat(conn, nodes.Node(owner or leases.new_owner(), role, kinds=kinds, **about))
