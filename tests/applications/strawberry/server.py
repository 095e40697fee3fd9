"""A GraphQL server for the products in ./data.sqlite."""

import os
import sqlite3
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import strawberry
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route
from strawberry import relay
from strawberry.asgi import GraphQL


def select(query, *parameters):
    with closing(sqlite3.connect("data.sqlite", timeout=60)) as database:
        return database.execute(query, parameters).fetchall()


@strawberry.type
class Product(relay.Node):
    key: relay.NodeID[int]
    number: int
    name: str
    maker: str
    price: Decimal
    stock: int
    added: datetime

    @strawberry.field
    def note(self) -> str | None:
        if select("SELECT 1 FROM outage WHERE id = ?", self.key):
            raise TimeoutError("The notes service did not answer")
        return select("SELECT note FROM product WHERE id = ?", self.key)[0][0]


def products(condition, *parameters):
    columns = "id, name, maker, price, stock, added"
    return [
        Product(
            key=id,
            number=id,
            name=name,
            maker=maker,
            price=Decimal(f"{price:.2f}"),
            stock=stock,
            added=datetime.fromisoformat(f"{added}Z").astimezone(ZoneInfo(os.environ["ZONE"])),
        )
        for id, name, maker, price, stock, added in select(
            f"SELECT {columns} FROM product {condition}", *parameters
        )
    ]


@strawberry.type
class Query:
    @relay.connection(relay.ListConnection[Product])
    def products(self) -> list[Product]:
        return products("ORDER BY id DESC")

    @strawberry.field
    def product(self, id: relay.GlobalID) -> Product | None:
        return next(iter(products("WHERE id = ?", id.node_id)), None)


graphql = GraphQL(strawberry.Schema(Query), graphql_ide=None)
site = Starlette(routes=[Route("/graphql", graphql)])
uvicorn.run(site, host="127.0.0.1", port=int(os.environ["PORT"]))
