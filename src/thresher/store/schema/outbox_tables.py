"""The outbox's consumers."""

from sqlalchemy import BigInteger, Column, Double, Integer, Text

from thresher.store.schema.base import required, table

consumers = table(
    "consumers",
    Column("name", Text, primary_key=True),
    required("txid", BigInteger),  # with `event_id`, the last event that it has passed
    required("event_id", BigInteger),
    required("item", BigInteger, default=0),  # how much of the next event it has passed
    required("failures", Integer, default=0),  # in a row
    required("refusals", Integer, default=0),  # those of them that may be the event's own fault
    required("retry_at", Double, default=0),
    required("skipped", BigInteger, default=0),
    Column("error", Text),  # the last, which outlives its recovery
    Column("error_at", Double),
)

webhooks = table(
    "webhooks",
    Column("name", Text, primary_key=True),
    required("url", Text),  # sealed or a ${VARIABLE}, like `secret`
    Column("secret", Text),
    required("shown_url", Text),
    required("format", Text),
    required("events", Text),
    required("sources", Text),
)
