"""Long work that was asked for in the console, and how it ended."""

from sqlalchemy import BigInteger, Column, Double, Text

from thresher.store.schema.base import id_column, required, table

errands = table(
    "errands",
    id_column(),
    required("source_id", BigInteger),
    required("kind", Text),  # retry, replay, publish or rollback
    required("title", Text),
    required("subjects", Text),  # the ids of its dead letters, or of its run
    required("asked_by", Text),
    required("asked_at", Double),
    required("owner", Text),
    required("lease_until", Double),
    required("state", Text),  # waiting, running, done, partial or failed
    Column("ended_at", Double),
    Column("run", BigInteger),
    Column("outcome", Text),
)
