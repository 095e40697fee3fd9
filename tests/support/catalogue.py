"""A source of one JSON page, which makes a table of any rows with a single request."""

import thresher
from thresher.model import jsontext

from support.project import json_lines, wait_until
from support.site import Reply

FIELDS = {
    "sku": {},
    "name": {"required": False},
    "price": {"type": "decimal", "required": False},
    "tags": {"many": True, "required": False},
    "new": {"type": "boolean", "required": False},
}


def publish(project, site, rows, name="shop", record=None, **keys):
    """Each row has the values of FIELDS, as far as it goes. Returns the run's summary."""
    items = [dict(zip(FIELDS, row, strict=False)) for row in rows]
    site[f"/{name}"] = Reply(jsontext.dumps(items), 200, {"Content-Type": "application/json"})
    fields = {field: {"json": field} | rules for field, rules in FIELDS.items()}
    record = {"each": {"json": "@"}, "key": "sku", "fields": fields} | (record or {})
    spec = {"start": f"{site.url}/{name}", "pages": {"all": {"record": record}}}
    return thresher.run(project.source(site, name, **spec | keys))


def get(console, path, **parameters):
    """As a read-only key sees it, with exact decimals."""
    answer = console.reader.get(path, params=parameters)
    assert answer.status_code == 200, answer.text
    return json_lines(answer.text)[0]


def every_page(console, path, **parameters):
    items, after = [], {}
    while True:
        page = get(console, path, **parameters, **after)
        items += page["items"]
        if page["next"] is None:
            return items
        after = {"after": page["next"]}


def ended(console, answer):
    """The errand that a request started, once it is over."""
    assert answer.status_code == 202, answer.text
    path = f"/api/errands/{answer.json()['id']}"
    wait_until(lambda: get(console, path)["ended_at"], 120, 0.1)
    return get(console, path)
