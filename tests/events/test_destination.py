"""What `feed` does for any destination."""

import pytest

from thresher.events.destination import DeliveryFailed, Progress, feed
from thresher.store.outbox import consumers


class Inbox:
    """A destination that fails at each event whose data is in `refuses`."""

    consumer, first_wait, longest_wait = "inbox", 10, 25

    def __init__(self, database):
        self.database, self.taken, self.refuses, self.on_commit = database, [], (), None

    def send(self, state):
        with self.database.read() as conn:
            events = consumers.read(conn, state.cursor)
        for event in events:
            if event.data in self.refuses:
                raise DeliveryFailed("it is away")
            self.taken.append(event.data)
            yield Progress(event.passed, on_commit=self.on_commit)

    def state(self):
        with self.database.read() as conn:
            return consumers.find(conn, self.consumer)


@pytest.fixture
def inbox(home, announce):
    with home.open() as database:
        with database.write() as conn:
            consumers.create(conn, Inbox.consumer)
        announce("job.dead", "a", "b", "c")
        yield Inbox(database)


def test_a_failure_backs_off_and_resumes_where_it_stopped(inbox):
    inbox.refuses, waits = ["b"], []
    for _ in range(3):
        with pytest.raises(DeliveryFailed):
            feed(inbox.database, inbox)
        waits.append(round(inbox.state().retry_at - inbox.state().error_at))
    assert waits == [10, 20, 25]
    inbox.refuses = []
    assert feed(inbox.database, inbox)
    assert (inbox.taken, inbox.state().failures) == (["a", "b", "c"], 0)


def test_the_cursor_moves_only_if_its_transaction_commits(inbox):
    inbox.on_commit = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        feed(inbox.database, inbox)
    inbox.on_commit = None
    assert feed(inbox.database, inbox)
    assert inbox.taken == ["a", "a", "b", "c"]


def test_a_destination_is_fed_by_one_caller_at_a_time(inbox):
    rival = Inbox(inbox.database)
    real, results = inbox.send, []

    def send(state):
        results.append(feed(inbox.database, rival))
        yield from real(state)

    inbox.send = send
    assert feed(inbox.database, inbox)
    assert (results, rival.taken) == ([False], [])
