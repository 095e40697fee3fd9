import re

import pytest

import thresher
from thresher import events
from thresher.api.webhooks import add_webhook
from thresher.events.webhooks.delivery import deliver_due

from support.site import product


@pytest.fixture
def texts(receiver):
    return lambda: [message["text"].replace("\u200b", "") for message in receiver.taken()]


def test_by_default_only_the_held_run_is_told_with_its_checks_and_commands(
    project, home, site, receiver, new_receiver, texts
):
    changes = new_receiver()
    add_webhook("team", receiver.hook, format="slack")
    add_webhook("changes", changes.hook, format="slack", events="record.changed")
    site.stock(25)
    source = project.source(site)
    thresher.run(source)
    site.pages |= {f"/p/{number}": product(f"S{number}", "ask") for number in range(1, 15)}
    [check, *_] = thresher.run(source).checks
    assert events.deliver(home) == []
    held, health = texts()
    assert held.startswith("shop: run 2 is held")
    assert check.message[:50] in held
    assert check.samples[0] in held
    assert "`thresher publish 2`" in held
    assert "`thresher discard 2`" in held
    assert health.startswith("shop: health is schema_change, and was ok.")
    [summed] = changes.taken()
    assert summed["text"].startswith("shop: records changed: 25 created.\n```\ncreated S1\n")


def test_a_flood_of_dead_jobs_is_one_message_when_its_run_ends(home, announce, receiver, texts):
    add_webhook("team", receiver.hook, format="slack", events="job.dead")
    for _ in range(2):
        announce("job.dead", *[{"url": "/p", "reason": "HTTP 500"}] * 600)
        deliver_due(home)
    assert texts() == []
    announce("run.ended", {})
    deliver_due(home)
    events.deliver(home)
    [text] = texts()
    assert text.startswith("shop: 1,200 pages failed.")
    assert text.count("HTTP 500") == 5


def test_scraped_text_cannot_ping_link_or_break_out(home, announce, receiver):
    add_webhook("team", receiver.hook, format="slack", events="job.dead")
    reason = "```\n<!channel> @here <https://evil.example|click> evil.example &amp; " + "x" * 9_000
    announce("job.dead", {"url": "https://shop.example/p", "reason": reason})
    events.deliver(home)
    [message] = receiver.taken()
    assert list(message) == ["text"]
    assert not re.search(r"[<>]|://evil|@here|evil\.example|&amp; ", message["text"])
    assert "https://shop.example/p " in message["text"]
    assert message["text"].count("```") == 2
    assert len(message["text"]) < 1_000


def test_quarantine_and_regressions_are_told_in_words(home, announce, receiver, texts):
    add_webhook("team", receiver.hook, format="slack")
    announce("quarantine.changed", {"quarantined": True, "reason": "5 runs failed"}, source="a b")
    announce("snapshot.regressed", {"regressions": [{"message": "Pages fell from 90 to 9."}]})
    events.deliver(home)
    quarantine, regression = texts()
    assert "5 runs failed" in quarantine
    assert "`thresher quarantine 'a b' off`" in quarantine
    assert "Pages fell from 90 to 9." in regression
