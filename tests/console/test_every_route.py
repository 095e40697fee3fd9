"""What must hold for every route, found from the application's own table."""

import copy
import os
import re
from collections import Counter
from pprint import pformat
from random import Random

import pytest
import requests
import schemathesis
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

import thresher
from thresher.api import search
from thresher.console.app import routers

from support.console import with_token
from support.project import wait_until
from support.site import links, product

OPEN = {"/healthz", "/login", "/login/oidc", "/login/oidc/callback", "/static"}
AWKWARD = ("a\0b", "NaN", "1e999", str(2**63), "-1", "%", "'\"\\", "\U0010ffff", "9999-12-31", "٣")
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
# Requests that break the description are slow to make, so a short search relies on AWKWARD.
MODES = list(GenerationMode) if EXAMPLES > 10 else [GenerationMode.POSITIVE]
SEED = int(os.environ.get("FUZZ_SEED", 1))
BOUNDED = settings(
    max_examples=EXAMPLES,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def routes(console):
    found = list(iter_route_contexts(console.app.routes))
    assert {one.path for one in found} >= OPEN | {"/", "/openapi.json", "/api/search"}
    return [
        (method, re.sub(r"{.*?}", "1", one.path))
        for one in found
        if one.path not in OPEN
        for method in one.methods
    ]


def test_every_route_refuses_a_stranger(console):
    revoked = console.admin.post("/api/keys", json={"name": "gone"}).json()
    former = console.browser(revoked["key"])
    console.admin.delete(f"/api/keys/{revoked['id']}")
    for client in (console.stranger, console.client(revoked["key"]), former):
        for method, path in routes(console):
            answer = client.request(method, path)
            if path.startswith(("/api/", "/openapi.json", "/metrics")):
                assert answer.status_code == 401, path
            else:
                assert answer.status_code == 303, path
                assert answer.headers["location"].startswith("/login")


def test_every_change_refuses_a_reader_and_a_browser_without_its_token(console):
    changes = [one for one in routes(console) if one[0] not in ("GET", "HEAD")]
    assert len(changes) > 10 and all(path.startswith("/api/") for _, path in changes)
    reading = with_token(console.browser(console.key("guest", read_only=True)))
    tokenless = console.browser()
    for method, path in changes:
        for client, why in (
            (console.reader, "read-only"),
            (reading, "read-only"),
            (tokenless, "CSRF"),
        ):
            if (client, path) != (reading, "/api/logout"):
                answer = client.request(method, path, json={})
                assert answer.status_code == 403 and why in answer.json()["detail"], path
        assert console.admin.request(method, path, json={}).status_code not in (401, 403), path


def test_every_api_route_refuses_a_parameter_that_it_does_not_take(console):
    for method, path in routes(console):
        if path.startswith("/api/"):
            answer = console.admin.request(method, path, params={"sorce": "shop"}, json={})
            assert answer.status_code == 400 and '"sorce"' in answer.json()["detail"], path
    assert 'mean "source"' in console.reader.get("/api/admin/jobs?sorce=a").json()["detail"]
    for path in ("/api/admin/jobs?state=dead", "/api/dead?state=open", "/jobs?utm_source=chat"):
        assert console.reader.get(path).is_success, path


def fill(project, site):
    """Two feeders of a shared table with a near match, dead letters, changes and a held run."""
    fields = {"sku": ".sku", "price": {"css": ".price", "type": "decimal"}}
    record = {"key": "sku", "fields": fields, "shared": {"table": "goods", "match": ["sku"]}}
    pages = {"product": {"match": "/p/", "record": record}, "listing": {"follow": "a"}}
    site["/"] = links("/p/1", "/p/2", "/p/3")
    site["/p/2"] = product("Toaster", "ask")
    for name, sku in (("outlet", "Delux Kettle"), ("shop", "Deluxe Kettle")):
        site["/p/1"] = product(sku)
        thresher.run(project.source(site, name, pages=pages, schedule="1d"))
    thresher.quarantine("shop")
    site["/p/1"] = product("Deluxe Kettle", "2.00")
    assert thresher.run("shop").held


def with_pages(console):
    """The served description, and that of the routes which it leaves out."""
    hidden = [copy.copy(one) for router in routers() for one in router.routes]
    hidden = [one for one in hidden if not one.include_in_schema and one.path != "/healthz"]
    for one in hidden:
        one.include_in_schema = True
    described = console.admin.get("/openapi.json").json()
    more = get_openapi(title="pages", version="1", routes=hidden)
    more["components"]["schemas"] |= described["components"]["schemas"]
    schemas = {"components": more["components"], "paths": more["paths"] | described["paths"]}
    return schemathesis.openapi.from_dict(
        {"openapi": more["openapi"], "info": more["info"]} | schemas
    )


def real_values(console, project, site):
    """By parameter. Without them, nearly every request would end at a 404."""
    console.admin.post("/api/history", json={"url": f"{site.url}/p/1"})
    captures = [bytes(id).hex() for (id,) in project.sql("SELECT id FROM thresher_captures")]
    hits = search.search("kettle")
    names, ids = ["shop", "outlet", "goods", site.host], [1, 2, 3, 4, 9]
    found = dict.fromkeys(("name", "source", "table", "host"), names)
    found |= dict.fromkeys(("id", "run", "flow", "flow_id", "job_id", "saved_id"), ids)
    found |= dict.fromkeys(("field", "sort"), ("sku", "price"))
    return found | {"capture_id": captures, "page_id": [hit["page"] for hit in hits]}


@pytest.mark.timeout(150 * EXAMPLES)
def test_no_input_gives_a_server_error(each_database, console, project, site):
    """For a longer search: FUZZ_EXAMPLES=200 FUZZ_SEED=2 pytest ..."""
    fill(project, site)
    real, statuses, faults = real_values(console, project, site), Counter(), {}
    session = requests.Session()
    session.trust_env, session.headers = False, console.admin.headers

    def send(case, random):
        for given_values in (case.path_parameters, case.query, case.body):
            for name in given_values if isinstance(given_values, dict) else ():
                if name in real and random.random() < 0.7:
                    given_values[name] = random.choice(real[name])
                elif random.random() < 0.2:
                    given_values[name] = random.choice(AWKWARD)
        if isinstance(case.body, dict) and "url" in case.body:
            case.body["url"] = f"{site.url}/{case.body['url']}"  # nothing else may be queued
        answer = case.call(base_url=console.url, session=session, allow_redirects=False)
        statuses[answer.status_code] += 1
        if answer.status_code >= 500 or b"cannot use the database" in answer.content:
            faults[case.operation.label] = answer.request.url[:300], case.body, answer.status_code

    operations = [one.ok() for one in with_pages(console).get_all_operations()]
    for operation in sorted(operations, key=lambda one: one.method.upper() != "GET"):
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in MODES)
        random = Random(f"{SEED} {operation.label}")
        BOUNDED(seed(SEED)(given(case=cases)(lambda case: send(case, random))))()  # noqa: B023

    wait_until(
        lambda: all(one["ended_at"] for one in console.admin.get("/api/errands").json()), 300, 0.2
    )
    assert not faults, pformat(faults, width=200)
    assert statuses[200] > len(operations) and statuses[422], statuses
    assert console.admin.get("/api/me").is_success  # it was let in to the last
