"""Time passes for a home: every moment that it has stored moves into the past."""

import json

from sqlalchemy import Double, update

from thresher.home import Home
from thresher.store import properties, schema

_LENGTHS = ("interval", "seconds", "revisit")


def age(seconds):
    with Home.find().open() as database, database.write() as conn:
        for table in schema.metadata.sorted_tables:
            for column in table.c:
                if isinstance(column.type, Double) and column.name not in _LENGTHS:
                    moments = update(table).where(column > 1e9)
                    conn.execute(moments.values({column.name: column - seconds}))


def set_clock(seconds):
    """As `age`, but at once: the home has not seen that time pass. Less than 0 sets it back."""
    age(seconds)
    with Home.find().open() as database, database.write() as conn:
        at, leap, leapt_at = json.loads(properties.get(conn, "clock"))
        moved = [at - seconds, leap, leapt_at and leapt_at - seconds]
        properties.put(conn, "clock", json.dumps(moved))
