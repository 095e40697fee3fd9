import base64
import hmac
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import thresher
from thresher import ThresherError, UsageError, events
from thresher.api.webhooks import add_webhook, remove_webhook, try_webhook, webhooks
from thresher.events.webhooks import delivery, settings
from thresher.events.webhooks.client import signature
from thresher.events.webhooks.delivery import deliver_due
from thresher.home import Home

from support.project import wait_until
from support.site import Reply, drip, in_turn, redirect

SECRET = "whsec_" + base64.b64encode(b"twenty-four bytes of key").decode()


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(delivery, "_QUICK_RETRIES", (0,))


def data_of(receiver):
    return [event["data"] for event in receiver.taken()]


def is_signed(request):
    id, timestamp = request.headers["webhook-id"], request.headers["webhook-timestamp"]
    content = f"{id}.{timestamp}.".encode() + request.body
    expected = base64.b64encode(hmac.digest(b"twenty-four bytes of key", content, "sha256"))
    return request.headers["webhook-signature"] == f"v1,{expected.decode()}"


def test_the_signature_is_that_of_the_standards_own_example():
    key = settings.signing_key("whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    signed = signature(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_the_default_webhook_gets_the_first_run_with_its_changes_in_batches(
    project, each_database, site, receiver, monkeypatch
):
    site["/"] = "".join(f"<li>S{number:03}</li>" for number in range(250))
    pages = {"all": {"record": {"each": "li", "key": "sku", "fields": {"sku": {"xpath": "."}}}}}
    monkeypatch.setenv("THRESHER_WEBHOOK_URL", receiver.hook)
    monkeypatch.setenv("THRESHER_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("THRESHER_WEBHOOK_EVENTS", "record.changed, run.*")
    receiver["*"] = in_turn(204, 503, 503, 204)
    home = Home.find()
    events.subscribe(home)
    thresher.run(project.source(site, pages=pages))
    events.deliver(home)
    assert events.deliver(home) == []
    *batches, ended = receiver.taken()
    assert [len(batch["data"]["changes"]) for batch in batches] == [100, 100, 50]
    keys = [change["key"] for batch in batches for change in batch["data"]["changes"]]
    assert keys == [f"S{number:03}" for number in range(250)]
    assert (ended["type"], ended["source"], ended["run"]) == ("run.ended", "shop", 1)
    assert all(map(is_signed, receiver.seen))
    ids = [request.headers["webhook-id"] for request in receiver.seen]
    assert ids[1] == ids[2] == ids[3]
    assert len(set(ids)) == 4


def test_a_failing_receiver_is_left_alone_and_then_gets_all_in_order(
    each_database, home, announce, new_receiver
):
    receiver = new_receiver(Reply("", 429, {"Retry-After": "600"}))
    announce("job.dead", "before it was added")
    add_webhook("ops", receiver.hook, events="job.dead", sources="shop")
    announce("job.dead", 1, 2)
    announce("job.dead", "of another source", source="news")
    announce("run.ended", "of another type")
    assert "HTTP 429. 2 events wait" in events.deliver(home)[0]
    deliver_due(home)
    assert len(receiver.seen) == 1
    [listed] = webhooks()
    assert (listed["backlog"], listed["failures"]) == (2, 1)
    assert round((listed["retry_at"] - listed["last_error_at"]).total_seconds()) == 600
    receiver["*"] = 204
    assert events.deliver(home) == []
    assert data_of(receiver) == [1, 2]
    assert [(hook["backlog"], hook["failures"]) for hook in webhooks()] == [(0, 0)]


def test_an_event_that_is_always_refused_is_skipped_aloud(home, announce, new_receiver):
    picky = new_receiver(lambda request: 422 if b"poison" in request.body else 204)
    down = new_receiver(404)
    add_webhook("picky", picky.hook)
    add_webhook("down", down.hook)
    announce("job.dead", "poison", "fine")
    for _ in range(delivery.MOST_REFUSALS - 1):
        events.deliver(home)
    assert picky.taken() == []
    assert '"picky": skipped event 1 (job.dead of shop)' in events.deliver(home)[1]
    assert [event["type"] for event in picky.taken()] == ["webhook.refused", "job.dead"]
    assert [(hook["backlog"], hook["skipped"]) for hook in webhooks()] == [(2, 0), (0, 1)]


def test_a_server_error_never_skips_an_event(home, announce, new_receiver):
    buggy = new_receiver(lambda request: 500 if b"poison" in request.body else 204)
    add_webhook("buggy", buggy.hook)
    announce("job.dead", "poison", "fine")
    for _ in range(delivery.MOST_REFUSALS + 1):
        events.deliver(home)
    buggy["*"] = 204
    events.deliver(home)
    assert [event["data"] for event in buggy.taken()] == ["poison", "fine"]


def test_a_hanging_receiver_holds_up_no_other(home, announce, new_receiver, receiver):
    answer = threading.Event()
    hanging = new_receiver(lambda request: answer.wait(60) and 204)
    add_webhook("a", hanging.hook)
    add_webhook("b", receiver.hook)
    announce("job.dead", 1)
    with ThreadPoolExecutor(1) as pool:
        delivering = pool.submit(delivery.deliver, home, 60)
        wait_until(lambda: hanging.seen and receiver.taken())
        announce("job.dead", 2)
        wait_until(lambda: len(receiver.taken()) == 2)
        assert len(hanging.seen) == 1
        answer.set()
        assert delivering.result() == []
    assert data_of(hanging) == [1, 2]


def test_each_fault_of_a_receiver_is_named_without_its_url(home, announce, new_receiver, receiver):
    moved, slow, rude, shut = (new_receiver() for _ in range(4))
    moved["*"] = redirect(receiver.hook, 307)
    slow["*"] = drip(slow, b"HTTP/1.1 200 OK\r\nX: ")
    rude["*"] = lambda request: request.socket.sendall(request.path.encode() + b"\r\n\r\n")
    shut.close()
    for name, site in {"moved": moved, "slow": slow, "rude": rude, "shut": shut}.items():
        add_webhook(name, site.hook)
    announce("job.dead", 1)
    problems = delivery.deliver(home, 1)
    causes = (
        "redirects are not followed",
        "not HTTP",
        "connection refused",
        "no answer in",
    )
    assert [cause in problem for cause, problem in zip(causes, problems, strict=True)] == [True] * 4
    assert "T0KEN" not in str((problems, webhooks()))
    assert receiver.seen == []


def test_a_killed_delivery_loses_nothing(project, announce, new_receiver):
    receiver = new_receiver()
    receiver["*"] = in_turn(204, None, 204)
    replies = receiver.pages["*"]
    receiver["*"] = lambda request: replies(request) or process.kill()
    add_webhook("ops", receiver.hook)
    announce("job.dead", 1, 2, 3)
    process = project.start("webhooks", "deliver")
    assert process.wait() == -9
    project.cli("webhooks", "deliver")
    assert data_of(receiver) == [1, 2, 3]
    assert receiver.seen[1].headers["webhook-id"] == receiver.seen[2].headers["webhook-id"]


def test_the_commands_keep_secrets_out_of_the_database(project, announce, receiver):
    project.cli("webhooks", "add", "ops", "--url", receiver.hook, "--secret", SECRET)
    try_webhook("ops")
    assert is_signed(receiver.seen[0])
    announce("job.dead", {"url": "http://shop.example/\x1b[2J", "reason": "HTTP 500"})
    listed = project.cli("webhooks", "list").stdout
    assert f"{receiver.url}/…" in listed
    stored = b"".join(file.read_bytes() for file in project.home.glob("thresher.db*"))
    assert not any(word.encode() in stored + listed.encode() for word in ("T0KEN", SECRET[6:]))
    assert (project.home / "webhooks.key").stat().st_mode & 0o077 == 0
    assert r"/\x1b[2J  HTTP 500" in project.cli("events", "--type", "job.*").stdout
    (project.home / "webhooks.key").unlink()
    assert "cannot use the key" in events.deliver(Home.find())[0]
    remove_webhook("ops")
    assert project.sql("SELECT name FROM thresher_consumers") == []


def test_a_variable_is_read_when_it_is_needed(project, home, announce, receiver, monkeypatch):
    monkeypatch.setenv("HOOK", "http://127.0.0.1:1/old")
    add_webhook("ops", "${HOOK}")
    monkeypatch.delenv("HOOK")
    announce("job.dead", 1)
    with pytest.raises(ThresherError, match=r"\$\{HOOK\} is not set"):
        deliver_due(home)
    (project.folder / ".env").write_text(f"HOOK={receiver.hook}\n")
    deliver_due(home)
    assert [json.loads(request.body)["data"] for request in receiver.seen] == [1]
    receiver["*"] = 404
    with pytest.raises(ThresherError, match="HTTP 404"):
        try_webhook("ops")


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"url": "hooks.example/T0KEN"}, "URL is not understood"),
        ({"url": "https://hooks.example:port/T0KEN"}, "URL is not understood"),
        ({"url": "${UNSET_HOOK}"}, "is not set"),
        ({"secret": "whsec_T0KEN!"}, "base64"),
        ({"secret": ""}, "empty"),
        ({"events": "run.helt"}, 'Did you mean "run.held"'),
        ({"format": "slak"}, 'Did you mean "slack"'),
        ({"name": "default"}, "THRESHER_WEBHOOK_URL"),
        ({"name": "a\0"}, "a name has"),
    ],
)
def test_a_wrong_setting_is_refused_without_being_repeated(project, given, error):
    with pytest.raises(UsageError, match=error) as raised:
        add_webhook(**{"name": "ops", "url": "https://hooks.example/T0KEN"} | given)
    assert "T0KEN" not in str(raised.value)
    assert webhooks() == []
