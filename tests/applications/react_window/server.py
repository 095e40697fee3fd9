"""Serves a page, its script ./list.js, and the products in ./data.sqlite a hundred at a time."""

import os
import sqlite3
from contextlib import closing

import uvicorn
from starlette.applications import Starlette
from starlette.responses import FileResponse, HTMLResponse, JSONResponse
from starlette.routing import Route

PAGE = '<!doctype html><title>Products</title><div id="root"></div><script src="/list.js"></script>'


def products(request):
    with closing(sqlite3.connect("data.sqlite", timeout=60)) as database:
        database.row_factory = sqlite3.Row
        query = "SELECT * FROM product ORDER BY id DESC LIMIT 101 OFFSET ?"
        rows = database.execute(query, [int(request.query_params["offset"])]).fetchall()
    items = [dict(row) | {"added": f"{row['added']}Z".replace(" ", "T")} for row in rows]
    return JSONResponse({"items": items[:100], "more": len(items) > 100})


routes = [
    Route("/", lambda request: HTMLResponse(PAGE)),
    Route("/list.js", lambda request: FileResponse("list.js")),
    Route("/api/products", products),
]
uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=int(os.environ["PORT"]))
