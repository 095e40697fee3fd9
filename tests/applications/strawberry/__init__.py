"""A Strawberry GraphQL server, with a Relay connection over one table of products."""

from support.application import Source
from support.items import ZONE
from support.product_table import ProductTable
from support.software import PyPI

PACKAGES = PyPI(
    "strawberry",
    "strawberry-graphql==0.350.1",
    "cross-web==0.9.0",
    "graphql-core==3.3.2",
    "python-dateutil==4.0.0",
    "python-multipart==0.0.37",
    "starlette==1.11.2",
    "uvicorn==0.58.0",
)


class Strawberry(ProductTable):
    needs = (PACKAGES,)
    # The cursors of its connections are offsets.
    sources = (Source("products", "^/graphql"), Source("nodes", r"^/graphql\?list"))

    def start(self):
        self.environment |= {"PORT": str(self.port), "ZONE": ZONE.key}
        self.serve(PACKAGES.folder / "bin/python", self.assets / "server.py")

    def seed(self):
        self.sql("CREATE TABLE outage (id INTEGER)")
        super().seed()

    def fail_notes(self, *ids):
        """Makes the resolver of `note` raise an error for these products."""
        self.sql("INSERT INTO outage VALUES (?)", [[id] for id in ids])


APPLICATION = Strawberry
