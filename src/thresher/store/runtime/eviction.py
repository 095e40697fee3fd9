"""End the transaction of a frozen process, whose locks hold up others.

PostgreSQL's idle timeout is not enough: it is not armed in the middle of a batch of statements.
"""

from sqlalchemy import Connection, text

QUICK = "thresher worker"  # the name of connections whose transactions never pause for long
_QUICK_SECONDS, _OTHER_SECONDS = 5, 60

_EVICT = text(
    """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND application_name IN ('thresher', :quick) AND wait_event_type = 'Client'
      AND extract(epoch FROM clock_timestamp() - state_change)
          > CASE application_name WHEN :quick THEN :quick_seconds ELSE :other_seconds END
      AND backend_xid IS NOT NULL
      AND pid IN (
        SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock'
      )
    """
).bindparams(quick=QUICK, quick_seconds=_QUICK_SECONDS, other_seconds=_OTHER_SECONDS)


def evict_frozen_transactions(conn: Connection) -> int:
    """End each idle transaction of ours that has long held up another. Return how many."""
    return 0 if conn.dialect.name == "sqlite" else sum(conn.scalars(_EVICT))
