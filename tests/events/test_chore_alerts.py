from thresher import ThresherError, events
from thresher.api import scheduling
from thresher.api.webhooks import add_webhook, recent_events
from thresher.runtime.periodic_tasks import DELIVERY, PeriodicTask


def test_a_failing_chore_alerts_once_for_each_cause(each_database, home, receiver):
    add_webhook("team", receiver.hook, format="slack")
    for cause in ("disk full", "disk full", "a clash", None, "a clash"):

        def work(_, cause=cause):
            if cause:
                raise ThresherError(cause)

        scheduling.scheduler(
            once=True, periodic=[PeriodicTask("gc", 0, work), PeriodicTask(DELIVERY, 0, work)]
        )
    assert [(event["type"], event["source"], event["data"]) for event in recent_events()] == [
        ("chore.failed", None, {"chore": "gc", "error": cause})
        for cause in ("disk full", "a clash", "a clash")
    ]
    assert events.deliver(home) == []
    assert 'chore "gc" failed.\n```\ndisk full' in receiver.taken()[0]["text"]
