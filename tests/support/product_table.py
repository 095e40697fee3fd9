"""The database of the applications that are built on a framework, and bring no schema."""

from datetime import UTC, datetime
from decimal import Decimal

from support.application import SqliteApplication

_SCHEMA = """CREATE TABLE product (
    id INTEGER PRIMARY KEY, name TEXT, note TEXT, maker TEXT, price REAL, stock INT, added TEXT
)"""


class ProductTable(SqliteApplication):
    """One table, `product`, whose times are in UTC. Its lists have the newest first."""

    def seed(self):
        self.sql(_SCHEMA)
        super().seed()

    def save(self, *items):
        rows = [
            vars(item) | {"price": str(item.price), "added": f"{item.added.astimezone(UTC):%F %T}"}
            for item in items
        ]
        values = ":id, :name, :note, :maker, :price, :stock, :added"
        self.sql(f"REPLACE INTO product VALUES ({values})", rows)

    def remove(self, id):
        self.sql("DELETE FROM product WHERE id = ?", [[id]])

    def rows(self, source):
        rows = self.sql("SELECT * FROM product ORDER BY id DESC")
        for row in rows:
            row["price"] = Decimal(str(row["price"]))
            row["added"] = datetime.fromisoformat(f"{row['added']}Z")
        return rows
